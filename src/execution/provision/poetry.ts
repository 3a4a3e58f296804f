import { hash } from 'node:crypto';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { statOf } from '../../workspace/fs/disk.ts';
import { entries, readText } from '../files.ts';

function environmentsFolder(): string {
  const { POETRY_VIRTUALENVS_PATH, POETRY_CACHE_DIR, LOCALAPPDATA, XDG_CACHE_HOME } = process.env;
  const cache =
    process.platform === 'win32'
      ? join(LOCALAPPDATA ?? join(homedir(), 'AppData', 'Local'), 'pypoetry', 'Cache')
      : join(
          process.platform === 'darwin' ? join(homedir(), 'Library', 'Caches') : (XDG_CACHE_HOME ?? join(homedir(), '.cache')),
          'pypoetry',
        );
  return POETRY_VIRTUALENVS_PATH ?? join(POETRY_CACHE_DIR ?? cache, 'virtualenvs');
}

/**
 * The environment that Poetry keeps outside the project at `owner`, if it has one. Poetry names it after a hash of the project's
 * path, so it would not find it from a checkout at another path.
 */
export async function poetryEnvironment(owner: string): Promise<string | undefined> {
  if (!statOf(join(owner, 'pyproject.toml'))) return undefined;
  const id = hash('sha256', process.platform === 'win32' ? owner.toLowerCase() : owner, 'base64url').slice(0, 8);
  const folder = environmentsFolder();
  const found = (await entries(folder)).filter(({ name }) => name.includes(`-${id}-py`)).map(({ name }) => join(folder, name));
  if (found.length < 2) return found[0];
  // There is one for each version of Python, and `poetry env use` records the user's choice.
  const chosen = new RegExp(`-${id}"?\\]\\s+minor = "(.+)"`).exec(await readText(join(folder, 'envs.toml')))?.[1];
  const made = (path: string): number => statOf(path)?.mtimeMs ?? 0;
  return found.find((path) => chosen && path.endsWith(`-py${chosen}`)) ?? found.sort((a, b) => made(b) - made(a))[0];
}

import { download, ProgressReportStage, type ProgressReporter } from '@vscode/test-electron';
import { existsSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import path from 'node:path';
import { findChromium, fromCondaForge, inProgramFiles, onPath } from './programs.ts';
import { cache } from './project.ts';

const CODE_SERVER_VERSION = '4.114.0';

/** `command` and `args` start it. */
export type Editor = { command: string; args: string[] } & ({ kind: 'desktop'; executable: string } | { kind: 'code-server' });

/** `person`: someone will look at it. `suite`: the in-editor tests. `driver`: Playwright clicks through it. */
export type Use = 'person' | 'suite' | 'driver';

export async function findEditor(use: Use): Promise<Editor> {
  const finders = { desktop: findDesktop, 'code-server': findCodeServer };
  const chosen = process.env.SUBAGENTS_EDITOR;
  const order = use === 'driver' ? (['code-server', 'desktop'] as const) : (['desktop', 'code-server'] as const);
  const kinds = order.filter((kind) => !chosen || kind === chosen);
  if (kinds.length === 0)
    throw new Error(`SUBAGENTS_EDITOR is "${chosen ?? ''}". Set it to "desktop" or "code-server", or unset it.`);
  const advice: string[] = [];
  for (const kind of kinds) {
    const found = await finders[kind](use);
    if (typeof found !== 'string') return found;
    advice.push(`- ${found}`);
  }
  throw new Error(['No editor can be started here. Any one of these will do:', ...advice].join('\n'));
}

export function hasDisplay(): boolean {
  return process.platform !== 'linux' || Boolean(process.env.DISPLAY) || Boolean(process.env.WAYLAND_DISPLAY);
}

/** Resolves to the editor, or to what to install. */
async function findDesktop(use: Use): Promise<Editor | string> {
  const xvfb = hasDisplay() || use === 'person' ? undefined : onPath('xvfb-run');
  if (!hasDisplay() && !xvfb)
    return `For desktop VS Code: a display${use === 'person' ? '' : ', or xvfb-run (sudo apt install xvfb)'}.`;
  const executable = process.env.SUBAGENTS_VSCODE ?? installedDesktop() ?? (await downloadDesktop());
  if (!executable)
    return 'For desktop VS Code, which could not be downloaded: install it, or set SUBAGENTS_VSCODE to its executable.';
  return {
    kind: 'desktop',
    executable,
    command: xvfb ?? executable,
    args: xvfb ? ['-a', '-s', '-screen 0 1440x900x24', executable] : [],
  };
}

function installedDesktop(): string | undefined {
  const apps = ['/', homedir()].map((dir) => path.join(dir, 'Applications/Visual Studio Code.app/Contents/MacOS'));
  return [
    ...apps.flatMap((dir) => [path.join(dir, 'Code'), path.join(dir, 'Electron')]),
    ...inProgramFiles('Microsoft VS Code/Code.exe'),
    '/usr/share/code/code',
    '/opt/visual-studio-code/code',
  ].find(existsSync);
}

function downloadDesktop(): Promise<string | undefined> {
  const reporter: ProgressReporter = {
    report: ({ stage }) => {
      if (stage === ProgressReportStage.NewInstallComplete) console.log('Downloaded VS Code into .cache.');
      if (stage === ProgressReportStage.ResolvingCDNLocation) console.log('Downloading VS Code.');
    },
    error: () => undefined,
  };
  return download({ version: 'stable', cachePath: path.join(cache, 'vscode'), timeout: 5000, reporter }).catch(() => undefined);
}

/** Resolves to the editor, or to what to install. */
async function findCodeServer(use: Use): Promise<Editor | string> {
  if (process.platform === 'win32') return 'For code-server: run this under WSL.';
  if (use !== 'person' && !findChromium())
    return 'For code-server: Chromium (sudo apt install chromium), or SUBAGENTS_CHROMIUM set to its path.';
  const installed = onPath('code-server');
  const bin = installed ? path.dirname(realpathSync(installed)) : await fromCondaForge('code-server', CODE_SERVER_VERSION);
  if (!bin)
    return 'For code-server: code-server itself, or micromamba, mamba or conda, with which it is installed from conda-forge.';
  // conda-forge's launcher splits its arguments at spaces and takes whichever Node is first on the PATH.
  const entry = path.join(bin, '../share/code-server/out/node/entry.js');
  if (installed && !existsSync(entry)) return { kind: 'code-server', command: installed, args: [] };
  return { kind: 'code-server', command: path.join(bin, 'node'), args: [entry] };
}

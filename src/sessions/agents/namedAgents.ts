import { readdir, readFile, stat } from 'node:fs/promises';
import { quotablePath } from './projectFile.ts';

export interface NamedAgent {
  name: string;
  description: string;
  prompt: string;
  /** Relative to the folder, with forward slashes. */
  file: string;
  /** As the file spells it, so it may name no model of ours. Absent when the agent inherits its model. */
  model?: string;
  /** Under our tool names. It can only narrow a child's tool profile. Absent when the file restricts nothing. */
  tools?: string[];
  /** The fields and tools that have no effect. */
  ignored: string[];
}

export interface AgentProblem {
  file: string;
  line: number;
  message: string;
}

const DIRECTORIES = ['.github/agents', '.claude/agents'];
const MAX_FILE_KB = 256;
const MAX_FILES = 1000;

/** A file that cannot be read is listed under `problems`, and the other files are still read. */
export async function readNamedAgents(folder: string): Promise<{ agents: NamedAgent[]; problems: AgentProblem[] }> {
  const agents: NamedAgent[] = [];
  const problems: AgentProblem[] = [];
  const seen = new Set<string>();
  let files = 0;

  async function visit(file: string): Promise<void> {
    try {
      const path = await quotablePath(folder, file);
      if (!path) throw new Error('This link leads out of the folder or to a secret. Copy the agent in instead.');
      // Projects link one agents directory to the other, and a link can loop.
      if (seen.has(path)) return;
      seen.add(path);
      const stats = await stat(path);
      if (stats.isDirectory()) {
        const entries = (await readdir(path, { withFileTypes: true })).filter(
          (entry) => !entry.isFile() || isAgentFile(entry.name),
        );
        for (const name of entries.map((entry) => entry.name).sort()) {
          if (files <= MAX_FILES && !name.startsWith('.')) await visit(`${file}/${name}`);
        }
      } else if (stats.isFile() && isAgentFile(file)) {
        if (++files > MAX_FILES) throw new Error(`Only the first ${MAX_FILES} agent files are read. Remove some.`);
        if (stats.size > MAX_FILE_KB * 1024) throw new Error(`The file is larger than ${MAX_FILE_KB} KB. Shorten it.`);
        agents.push(await readAgent(file, path, agents));
      }
    } catch (error) {
      const { code, line = 1, message } = error as NodeJS.ErrnoException & { line?: number };
      if (!DIRECTORIES.includes(file) || (code !== 'ENOENT' && code !== 'ENOTDIR')) problems.push({ file, line, message });
    }
  }

  for (const directory of DIRECTORIES) await visit(directory);
  return { agents, problems };
}

function isAgentFile(path: string): boolean {
  return /\.md$/i.test(path) && !/(?:^|\/)readme\.md$/i.test(path);
}

async function readAgent(file: string, path: string, earlier: readonly NamedAgent[]): Promise<NamedAgent> {
  const text = new TextDecoder().decode(await readFile(path));
  if (text.includes('\0')) throw new Error('The file is not UTF-8 text. Save it as UTF-8.');
  const { parseAgent } = await import('./agentFile.ts');
  const agent = parseAgent(file, text);
  const twin = earlier.find(({ name }) => name.toLowerCase() === agent.name.toLowerCase());
  if (twin) throw new Error(`${twin.file} already defines "${twin.name}" and is used instead. Rename one of them.`);
  return agent;
}

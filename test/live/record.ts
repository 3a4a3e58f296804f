import { mkdir, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { root } from '../../scripts/lib/project.ts';
import { endpoints } from '../../src/models/providers/provider.ts';
import { chat } from '../../src/models/openai/chat.ts';
import { responses } from '../../src/models/openai/responses.ts';
import { messages } from '../../src/models/anthropic/messages.ts';
import type { ToolSpec } from '../../src/models/types.ts';
import { BUSY_ID, CONTEXT_TOKENS, MODEL_ID, type Servers } from './servers.ts';

const parameters = { type: 'object', properties: { path: { type: 'string' } }, required: ['path'] };
const read: ToolSpec = { name: 'read', description: 'Read a file.', parameters };
const COUNT = 'Count from 1 to 100.';

const CASES: Record<string, { text: string; tools?: ToolSpec[]; id?: string; maxOutputTokens?: number; only?: keyof Servers }> = {
  success: { text: 'Repeat these two words and nothing else: amber lighthouse' },
  toolCall: { text: 'Read the file a.js.', tools: [read] },
  length: { text: COUNT, maxOutputTokens: 3 },
  lengthInCall: { text: 'Read the file src/one/two/three/four/five/six/seven/eight.js.', tools: [read], maxOutputTokens: 26 },
  overflow: { text: '龘'.repeat(CONTEXT_TOKENS) },
  rateLimit: { text: COUNT, id: BUSY_ID, only: 'litellm' },
  // llama.cpp answers with its one model, whatever the name.
  unknownModel: { text: COUNT, id: 'absent', only: 'litellm' },
};

/** Sends the extension's own requests, and saves each raw reply for test/unit/models/replay.test.ts. */
export async function recordReplies(servers: Servers, onlyApis: string[]): Promise<void> {
  const folder = path.join(root, 'test/unit/models/replay');
  await mkdir(folder, { recursive: true });
  for (const [server, { baseUrl, headers: sent }] of Object.entries(servers)) {
    for (const [api, wire] of [
      ['chat', chat],
      ['responses', responses],
      ['messages', messages],
    ] as const) {
      if (onlyApis.length > 0 && !onlyApis.includes(api)) continue;
      const replies: Record<string, object> = {};
      for (const [name, { text, tools = [], id = MODEL_ID, maxOutputTokens = 60, only = server }] of Object.entries(CASES)) {
        if (only !== server) continue;
        const request = {
          model: `${server}/${id}`,
          system: 'Be brief.',
          messages: [{ role: 'user', text } as const],
          tools,
          cacheKey: 'child',
        };
        const body = JSON.stringify(
          wire.body({ request, id, provider: { name: server, baseUrl, api, maxOutputTokens }, facts: {} }, new Set()),
        );
        const response = await fetch(baseUrl + endpoints[api], {
          method: 'POST',
          headers: { ...sent, 'content-type': 'application/json' },
          body,
        });
        const headers = Object.fromEntries(
          [...response.headers].filter(([header]) => /^(content-type|retry-after|(llm_provider-)?server)$/.test(header)),
        );
        const frames = (await response.text()).replaceAll(root, '.').split(/(?<=\n\n)/);
        replies[name] = { maxOutputTokens, status: response.status, headers, frames };
      }
      await writeFile(path.join(folder, `${server}-${api}.json`), `${JSON.stringify(replies, null, 2)}\n`);
      console.log(`Recorded ${server}-${api}.`);
    }
  }
}

// The bare agent library on the benchmark's work: a parent that hands each task to a child with one read tool.
import { Agent, run, setTracingDisabled, tool } from '@openai/agents';
import { readFile } from 'node:fs/promises';
import { createInterface } from 'node:readline';
import { z } from 'zod';

setTracingDisabled(true);
const model = 'scripted';
const reader = new Agent({
  name: 'reader',
  model,
  instructions: 'Read what the task names.',
  tools: [tool({ name: 'read_file', description: 'Reads a file.', parameters: z.object({ path: z.string() }), execute: (input) => readFile(input.path, 'utf8') })],
});
// A nested agent streams only if someone listens.
const handOver = reader.asTool({ toolName: 'delegate', toolDescription: 'Starts a child.', runOptions: { maxTurns: 20 }, onStream: () => undefined });
const lead = new Agent({ name: 'lead', model, instructions: 'Hand the work to children.', tools: [handOver] });

for await (const task of createInterface({ input: process.stdin })) {
  const stream = await run(lead, task, { stream: true });
  await Array.fromAsync(stream);
  await stream.completed;
  console.log('done');
}

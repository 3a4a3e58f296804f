import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { TOOL_GROUPS } from '../../src/runtimes/toolGroups.ts';
import { jsonSchema } from '../../src/runtimes/native/tools/tool.ts';
import { AGENT_TOOLS } from '../../src/protocol/schemas.ts';
import { readSettings } from '../../src/protocol/settings.ts';

const read = (file) => readFileSync(new URL(`../../${file}`, import.meta.url), 'utf8');
const { contributes } = JSON.parse(read('package.json'));
const settings = Object.assign({}, ...[contributes.configuration].flat().map(({ properties }) => properties));
const commands = contributes.commands.map(({ command }) => command);

test('declares each operation as a language model tool', () => {
  expect(
    contributes.languageModelTools.map(({ name, modelDescription, inputSchema }) => [name, modelDescription, inputSchema]),
  ).toEqual(
    Object.entries(AGENT_TOOLS).map(([name, { description, schema }]) => [`subagent_${name}`, description, jsonSchema(schema)]),
  );
});

test('declares the settings that are read, with the same defaults', () => {
  const asked = [];
  const unset = readSettings((key) => {
    asked.push(`subagents.${key}`);
    return {};
  });
  expect(Object.keys(settings).sort()).toEqual(asked.sort());
  expect(readSettings((key) => ({ user: settings[`subagents.${key}`].default }))).toEqual({
    settings: unset.settings,
    problems: [],
  });
  expect(Object.keys(settings).filter((name) => settings[name].default === undefined)).toEqual([]);
});

test('names only declared commands in menus, keybindings and links', () => {
  const bound = [...Object.values(contributes.menus).flat(), ...contributes.keybindings].flatMap(({ command }) => command ?? []);
  const linked = JSON.stringify(contributes).match(/(?<=[cC]ommand:)subagents\.[\w.]+/g);
  const known = [...commands, 'subagents.sessions.focus'];
  expect([...bound, ...linked].filter((command) => !known.includes(command))).toEqual([]);
});

test('documents each setting once, with its default', () => {
  const rows = [...read('docs/settings.md').matchAll(/^\| `(subagents\.[\w.]+)` \| (.*?) \|/gm)];
  expect(rows.map(([, name]) => name).sort()).toEqual(Object.keys(settings).sort());
  for (const [, name, cell] of rows) {
    const value = settings[name].default;
    const empty = typeof value !== 'number' && typeof value !== 'boolean' && Object.keys(value).length === 0;
    const shown =
      name === 'subagents.providers'
        ? Object.keys(value).join('`, `')
        : typeof value === 'string'
          ? value
          : JSON.stringify(value);
    const everyGroup = String(value) === String(Object.keys(TOOL_GROUPS));
    expect(cell, name).toBeOneOf([`\`${shown}\``, ...(empty ? ['none'] : []), ...(everyGroup ? ['all groups'] : [])]);
  }
});

test('documents each command', () => {
  const rows = read('docs/usage.md')
    .split('\n')
    .filter((line) => line.startsWith('|'))
    .join('\n');
  const named = new Set(rows.match(/(?<=`)subagents\.[\w.]+(?=`)/g));
  expect([...named].filter((name) => !(name in settings)).sort()).toEqual(commands.toSorted());
});

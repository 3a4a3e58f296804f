import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { standaloneMarkdown } from '../../../scripts/lib/standaloneMarkdown.ts';

function convert(readme, guide = '') {
  const root = mkdtempSync(path.join(tmpdir(), 'readme-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  mkdirSync(path.join(root, 'docs'));
  writeFileSync(path.join(root, 'README.md'), readme);
  writeFileSync(path.join(root, 'docs/guide.md'), guide);
  return standaloneMarkdown(root, 'README.md');
}

test('appends each linked page once, and every link has its anchor', () => {
  const text = convert(
    '# Top\n[a](docs/guide.md) [b](./docs/guide.md#the-api-key) [c](#top)',
    '## The `API` key\n[back](../README.md)',
  );
  const targets = [...text.matchAll(/\]\((.*?)\)/g)].map((match) => match[1]);
  expect(targets).toHaveLength(4);
  for (const target of targets) expect(text.split(`<a id="${target.slice(1)}">`)).toHaveLength(2);
});

test('drops local images and unlinks other files', () => {
  expect(convert('![shot](docs/a.png)<img width="9" src="b.png">see [`LICENSE`](LICENSE)')).toMatch(/\nsee `LICENSE`$/);
});

test('leaves code and web addresses alone', () => {
  const text = '`a[0](b)` [site](https://example.com/a.md) ![badge](https://example.com/b.png)\n```sh\n# note\nx[1](y)\n```';
  expect(convert(text)).toContain(text);
});

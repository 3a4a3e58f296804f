import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';

// Code comes first, so that what looks like a link inside it is matched as code and left alone.
const CODE = /^ *```[^]*?^ *```|`[^`\n]+`/.source;
const IMAGE = new RegExp(`${CODE}|!\\[[^\\]]*\\]\\((?!https:)([^)]+)\\)|<img\\s[^>]*src="(?!https:)([^"]+)"[^>]*>`, 'gm');
const LINK = new RegExp(`${CODE}|\\[([^\\]]*)\\]\\((?![a-z]+:)([^)#\\s]*)(?:#([^)\\s]*))?\\)`, 'gm');
const HEADING = new RegExp(`${CODE}|^(#+ )(.+)$`, 'gm');

/**
 * The editor's extension page loads images only over HTTPS and follows no relative link. So for a package with no
 * public repository, the pages that `entry` links to are appended to it, links to them become anchors, links to other
 * files become plain text, and local images are left out.
 */
export function standaloneMarkdown(root: string, entry: string): string {
  const pages = new Set([entry]);
  const parts: string[] = [];
  for (const page of pages) {
    const text = readFileSync(path.join(root, page), 'utf8')
      .replace(IMAGE, (match, markdown?: string, html?: string) => ((markdown ?? html) ? '' : match))
      .replace(LINK, (match, label: string | undefined, file: string, section?: string) => {
        if (label === undefined) return match;
        const target = file ? path.posix.join(path.posix.dirname(page), decodeURI(file)) : page;
        if (!target.endsWith('.md') || !existsSync(path.join(root, target))) return label;
        pages.add(target);
        return `[${label}](#${anchor(target, section)})`;
      })
      .replace(HEADING, (match, marks: string | undefined, title: string) =>
        marks ? `${marks}<a id="${anchor(page, title)}"></a>${title}` : match,
      );
    parts.push(`<a id="${anchor(page)}"></a>\n\n${text}`);
  }
  return parts.join('\n\n---\n\n');
}

function anchor(page: string, heading = ''): string {
  return `${page.replace(/\W/g, '-')}-${heading.trim()}`
    .toLowerCase()
    .replaceAll(' ', '-')
    .replace(/[^\w-]/g, '');
}

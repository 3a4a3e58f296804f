import type { Child } from '../../sessions/storage/child.ts';
import { inline } from '../../base/markdown.ts';
import { statusOf } from '../../sessions/status.ts';
import type { App } from '../app.ts';
import { accepted } from '../ui/command.ts';
import { deleteChildren } from '../actions/control.ts';

const VERBS = ['spawn', 'list', 'summary', 'cancel', 'delete'];

export function parseVerb(text: string): { name: string; rest: string } | undefined {
  const match = new RegExp(`^\\s*/(?:subagents(?:\\s+|$)|(?=(?:${VERBS.join('|')})(?:\\s|$)))(\\S*)`, 'i').exec(text);
  return match ? { name: match[1]?.toLowerCase() ?? '', rest: text.slice(match[0].length).trim() } : undefined;
}

/** What `@subagents /verb` and `/subagents verb` do, as the user. Resolves to Markdown. `current` is the transcript's child. */
export async function runVerb(app: App, verb: string, rest: string, current?: Child): Promise<string> {
  const { user } = app.manager;
  const children = await user.children();
  const target = (): Child => {
    // A transcript's box gives no answer to read, so there a loose match could hit another child unnoticed.
    const named = (label: string): boolean =>
      rest !== '' && (!current || verb === 'summary') && label.toLowerCase().includes(rest.toLowerCase());
    const found = children.filter(({ key, state }) => key === rest || named(state.label));
    const child = !rest && current ? current : found.length === 1 ? found[0] : undefined;
    if (!child)
      throw new Error(
        `${found.length ? 'Several children match' : 'No child matches'}. Give a key from the list${current ? ', or nothing for this child' : ', or part of one label'}.`,
      );
    return child;
  };
  switch (verb) {
    case 'spawn': {
      const { childSessionKey, model } = accepted(await user.spawn({ task: rest, folder: current?.state.folder }));
      return `Started \`${childSessionKey}\` on ${inline(model)}. Watch it in the Subagents view.`;
    }
    case 'list': {
      const rows = children
        .toReversed()
        .map((child) => `| ${[child.state.label, statusOf(child).text, child.state.model, child.key].map(inline).join(' | ')} |`);
      return rows.length
        ? ['| Child | Status | Model | Key |', '|---|---|---|---|', ...rows].join('\n')
        : 'There are no children yet.';
    }
    case 'summary':
      return (await user.summary({ childSessionKey: target().key })).markdown;
    case 'cancel': {
      const child = target();
      await user.cancel({ childSessionKey: child.key });
      return inline(`${child.state.label}: ${statusOf(child).text}.`);
    }
    case 'delete': {
      const child = target();
      return (await deleteChildren(app, [child])) ? inline(`Deleted ${child.state.label}.`) : 'Nothing was deleted.';
    }
    default:
      throw new Error(`Use one of these: ${VERBS.join(', ')}.`);
  }
}

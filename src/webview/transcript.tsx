import type { VNode } from 'preact';
import { useLayoutEffect, useMemo } from 'preact/hooks';
import { plural } from '../base/plural.ts';
import { Icon } from './controls.tsx';
import { EntryView } from './entry.tsx';
import { listen } from './host.ts';
import type { Entry, Live } from './protocol.ts';
import { useScrolling } from './scrolling.ts';

function Row({ entry, output }: { entry: Entry; output: string }): VNode {
  return useMemo(
    () => (
      <div class={`entry ${entry.kind}`}>
        <EntryView entry={entry} output={output} />
      </div>
    ),
    [entry, output],
  );
}

/** The call that the live output belongs to. Calls run in order, so it is the first unanswered one of the latest step. */
function runningCall(entries: Entry[]): Entry | undefined {
  const step = entries.slice(entries.findLastIndex((entry) => entry.kind === 'assistant' || entry.kind === 'outcome') + 1);
  return step.find((entry) => entry.kind === 'tool' && entry.output === undefined);
}

/**
 * A reply keeps one key from its first token until it is an entry, so that its folds and any selection carry over.
 * Each message that is queued meanwhile raises the reply's id by one, so queued messages are not counted in the key.
 */
function keyOf({ id, kind }: Entry, entries: (Entry | undefined)[]): string | number {
  if (kind !== 'assistant') return id;
  let before = id - 1;
  while (entries[before]?.kind === 'user') before--;
  return `reply after ${before}`;
}

export function Transcript({ entries, live }: { entries: (Entry | undefined)[]; live: Live }): VNode {
  const { scroller, start, following, onScroll, showEarlier, stopFollowing, toBottom } = useScrolling(entries);
  const shown = entries.slice(start).filter((entry) => entry !== undefined);
  const running = runningCall(shown);
  if (live.text || live.reasoning)
    shown.push({ id: entries.length, kind: 'assistant', text: live.text, reasoning: live.reasoning });

  useLayoutEffect(
    () =>
      listen('sent', ({ error }) => {
        if (error === undefined) toBottom();
      }),
    [],
  );

  // The clicked button is about to be removed, so the focus is moved first.
  const onJump = (): void => {
    scroller.current?.focus();
    toBottom();
  };

  // What the user unfolds must stay where it is, not be scrolled away to keep the end in view.
  const onClick = ({ target }: MouseEvent): void => {
    if (target instanceof Element && target.closest('summary, .diff .more') && !target.closest('a')) stopFollowing();
  };

  return (
    <div class="transcript">
      <main ref={scroller} tabIndex={0} aria-label="Transcript" onScroll={onScroll} onClick={onClick}>
        <div class="column">
          {start > 0 && (
            <button class="more" onClick={showEarlier}>
              Show earlier ({plural(start, 'item')})
            </button>
          )}
          {shown.map((entry) => (
            <Row key={keyOf(entry, entries)} entry={entry} output={entry === running ? live.output : ''} />
          ))}
          {live.output && !running && (
            <Row entry={{ id: entries.length, kind: 'tool', name: 'run_command', subject: '' }} output={live.output} />
          )}
        </div>
      </main>
      {!following && (
        <button class="button to-bottom" title="Scroll to the end" aria-label="Scroll to the end" onClick={onJump}>
          <Icon name="arrow-down" />
        </button>
      )}
    </div>
  );
}

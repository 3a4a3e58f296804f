import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Icon } from './controls.tsx';
import { listen, post, save, saved } from './host.ts';

const VERBS = [
  { verb: 'spawn', detail: 'Start a child' },
  { verb: 'list', detail: 'List the children' },
  { verb: 'summary', detail: 'Summarize a child' },
  { verb: 'cancel', detail: 'Stop a child' },
  { verb: 'delete', detail: 'Delete a child' },
].map((command) => ({ ...command, line: `/subagents ${command.verb}` }));

/** A complete line has no suggestions, so Enter sends it. */
function suggest(draft: string): typeof VERBS {
  if (!draft.startsWith('/')) return [];
  const typed = draft.toLowerCase();
  return VERBS.filter(({ verb, line }) => line !== typed && (line.startsWith(typed) || `/${verb}`.startsWith(typed)));
}

export function Composer({ placeholder }: { placeholder: string }): VNode {
  const box = useRef<HTMLTextAreaElement>(null);
  /** The text that the host has yet to accept or refuse. */
  const sending = useRef<string | undefined>(undefined);
  const [draft, setDraft] = useState(saved().draft ?? '');
  const [error, setError] = useState<string>();
  /** The highlighted suggestion. The list is closed while there is none. */
  const [active, setActive] = useState<number>();
  const suggestions = active === undefined ? [] : suggest(draft);
  const suggestion = suggestions[active ?? 0];

  const edit = (text: string): void => {
    save({ draft: text });
    setDraft(text);
    setError(undefined);
    setActive(0);
  };

  const send = (): void => {
    if (sending.current !== undefined || !draft.trim()) return;
    sending.current = draft;
    setError(undefined);
    post({ type: 'send', text: draft });
  };

  useLayoutEffect(
    () =>
      listen('sent', (answer) => {
        const sent = sending.current;
        if (sent === undefined) return;
        sending.current = undefined;
        const typed = saved().draft ?? '';
        if (answer.error !== undefined) setError(answer.error);
        else if (typed.startsWith(sent)) edit(typed.slice(sent.length).trimStart());
      }),
    [],
  );

  // When the editor focuses the page, the box gets the focus. It never takes the focus from anything else.
  useLayoutEffect(() => {
    const onFocus = (): void => {
      if (document.hasFocus() && document.activeElement === document.body && getSelection()?.type !== 'Range')
        box.current?.focus();
    };
    addEventListener('focus', onFocus);
    onFocus();
    return () => removeEventListener('focus', onFocus);
  }, []);

  const onKeyDown = (event: KeyboardEvent): void => {
    // eslint-disable-next-line @typescript-eslint/no-deprecated -- in Safari, only the key code marks the Enter that ends a composition
    if (event.isComposing || event.keyCode === 229 || event.shiftKey) return;
    const step = { ArrowDown: 1, ArrowUp: suggestions.length - 1 }[event.key];
    if (suggestion && step !== undefined) setActive((suggestions.indexOf(suggestion) + step) % suggestions.length);
    else if (suggestion && (event.key === 'Enter' || event.key === 'Tab')) edit(`${suggestion.line} `);
    else if (suggestion && event.key === 'Escape') setActive(undefined);
    else if (event.key === 'Enter') send();
    else return;
    event.preventDefault();
    event.stopPropagation();
  };

  return (
    <div class="composer">
      {suggestion && (
        <ul id="verbs" role="listbox" aria-label="Commands" onMouseDown={(event) => event.preventDefault()}>
          {suggestions.map(({ verb, detail, line }) => (
            <li
              key={verb}
              id={`verb-${verb}`}
              class="line"
              role="option"
              aria-selected={verb === suggestion.verb}
              onClick={() => edit(`${line} `)}
            >
              <span>{line}</span>
              <span class="detail">{detail}</span>
            </li>
          ))}
        </ul>
      )}
      {error && (
        <p id="send-error" class="bad" role="alert">
          <Icon name="error" />
          {error}
        </p>
      )}
      <div class="input">
        <div class="grow" data-text={draft}>
          <textarea
            ref={box}
            rows={1}
            value={draft}
            placeholder={placeholder}
            aria-label="Follow-up message"
            aria-autocomplete="list"
            aria-controls={suggestion && 'verbs'}
            aria-activedescendant={suggestion && `verb-${suggestion.verb}`}
            aria-describedby={error && 'send-error'}
            onInput={(event) => edit(event.currentTarget.value)}
            onKeyDown={onKeyDown}
            onBlur={() => setActive(undefined)}
          />
        </div>
        <button class="tool-button" title="Send (Enter)" aria-label="Send" aria-disabled={!draft.trim()} onClick={send}>
          <Icon name="send" />
        </button>
      </div>
    </div>
  );
}

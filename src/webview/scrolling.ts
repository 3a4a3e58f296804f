import type { RefObject } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

/** Only recent entries are in the page. Scrolling up adds this many at a time. */
const PAGE = 20;
/** Past this many, the earliest are dropped while the view follows the stream. */
const MOST_SHOWN = 10 * PAGE;
const NEAR_TOP_PX = 600;
const AT_BOTTOM_PX = 4;

interface View {
  /** The index of the first entry in the page. */
  start: number;
  /** Whether the end stays in view as the transcript grows. */
  following: boolean;
  scrollTop: number;
  /** A row that must stay where it is on screen while earlier ones are added. */
  anchor?: { row: Element; top: number };
}

interface Scrolling extends Pick<View, 'start' | 'following'> {
  scroller: RefObject<HTMLElement | null>;
  onScroll: () => void;
  showEarlier: () => void;
  stopFollowing: () => void;
  toBottom: () => void;
}

function isInUse(element: Element | null): boolean {
  const selection = getSelection();
  const held = [document.activeElement, selection?.type === 'Range' ? selection.anchorNode : null];
  return held.some((node) => node !== element && element?.contains(node));
}

/** Decides which entries are in the page and where it is scrolled. `scroller` goes on an element whose only child holds the rows. */
export function useScrolling(entries: unknown[]): Scrolling {
  const scroller = useRef<HTMLElement>(null);
  const view = useRef<View>({ start: Math.max(0, entries.length - PAGE), following: true, scrollTop: 0 }).current;
  const [, redraw] = useState({});

  const setFollowing = (following: boolean): void => {
    if (following !== view.following) redraw({});
    view.following = following;
  };

  const showEarlier = (): void => {
    if (!entries[view.start - 1] || view.anchor) return;
    const row = scroller.current?.querySelector('.entry');
    if (row) view.anchor = { row, top: row.getBoundingClientRect().top };
    view.start = Math.max(0, view.start - PAGE);
    redraw({});
  };

  const onScroll = (): void => {
    if (!scroller.current) return;
    const { scrollTop, scrollHeight, clientHeight } = scroller.current;
    if (scrollHeight - scrollTop - clientHeight <= AT_BOTTOM_PX) setFollowing(true);
    else if (scrollTop < view.scrollTop) setFollowing(false);
    view.scrollTop = scrollTop;
    if (view.following ? scrollHeight <= clientHeight : scrollTop < NEAR_TOP_PX) showEarlier();
  };

  const toBottom = (): void => {
    scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
    onScroll();
  };

  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => (view.following ? toBottom() : onScroll()));
    for (const element of [scroller.current, scroller.current?.firstElementChild]) if (element) observer.observe(element);
    return () => observer.disconnect();
  }, []);

  useLayoutEffect(() => {
    if (view.anchor) scroller.current?.scrollBy({ top: view.anchor.row.getBoundingClientRect().top - view.anchor.top });
    view.anchor = undefined;
  });

  if (view.following && entries.length - view.start > MOST_SHOWN && !isInUse(scroller.current))
    view.start = entries.length - 5 * PAGE;
  return {
    scroller,
    start: view.start,
    following: view.following,
    onScroll,
    showEarlier,
    toBottom,
    stopFollowing: () => setFollowing(false),
  };
}

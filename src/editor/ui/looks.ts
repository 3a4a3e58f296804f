import type { Phase } from '../../protocol/view.ts';
import type { Header } from '../../webview/protocol.ts';

/** Each phase has a shape of its own, so colour is never the only sign. */
export const LOOKS: Record<Phase, { icon: string; tone: Header['tone'] }> = {
  queued: { icon: 'clock', tone: 'neutral' },
  running: { icon: 'loading~spin', tone: 'neutral' },
  stuck: { icon: 'warning', tone: 'warning' },
  approval: { icon: 'shield', tone: 'warning' },
  elsewhere: { icon: 'multiple-windows', tone: 'neutral' },
  interrupted: { icon: 'debug-pause', tone: 'warning' },
  failed: { icon: 'error', tone: 'bad' },
  overBudget: { icon: 'dashboard', tone: 'bad' },
  cancelled: { icon: 'circle-slash', tone: 'neutral' },
  conflict: { icon: 'git-merge', tone: 'warning' },
  ready: { icon: 'diff-multiple', tone: 'good' },
  checkFails: { icon: 'beaker-stop', tone: 'bad' },
  applied: { icon: 'pass-filled', tone: 'good' },
  discarded: { icon: 'discard', tone: 'neutral' },
  done: { icon: 'pass', tone: 'good' },
  chat: { icon: 'comment-discussion', tone: 'neutral' },
};

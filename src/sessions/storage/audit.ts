import { appendFileSync, mkdirSync, renameSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { messageOf } from '../../base/errors.ts';
import type { Child } from './child.ts';
import type { Identity, Logged } from '../../protocol/events.ts';
import type { Bus } from '../host.ts';

const ROTATE_BYTES = 5_000_000;

const REVIEWS: Record<string, string> = { applied: 'apply', conflict: 'apply', discarded: 'discard', undone: 'undo_apply' };

type Subject = Partial<Pick<Identity, 'key' | 'parentKey' | 'traceId'>>;

/** Who did what and how it ended, as JSON Lines. It takes ids, names and counts only: never a prompt, an answer, a label or a key. */
export class Audit {
  private failing = false;

  constructor(
    private readonly file: string,
    private readonly bus: Bus,
  ) {
    bus.on('event', (child, event) => this.follow(child, event));
  }

  record(event: string, { key, parentKey, traceId }: Subject, details: object = {}): void {
    const line = {
      time: new Date().toISOString(),
      event,
      traceId,
      childSessionKey: key,
      parentSessionKey: parentKey,
      ...details,
    };
    try {
      const size = statSync(this.file, { throwIfNoEntry: false })?.size;
      if (size === undefined) mkdirSync(dirname(this.file), { recursive: true });
      else if (size >= ROTATE_BYTES) renameSync(this.file, `${this.file}.1`);
      appendFileSync(this.file, `${JSON.stringify(line)}\n`);
      this.failing = false;
    } catch (error) {
      if (!this.failing) this.bus.emit('problem', `Could not write the audit log: ${messageOf(error)}`);
      this.failing = true;
    }
  }

  private follow({ state }: Child, event: Logged): void {
    switch (event.type) {
      case 'created':
        if (state.role !== 'chat')
          this.record('spawn', state, { model: state.model, role: state.role, toolProfile: state.profile });
        break;
      case 'started':
      case 'joined':
        this.record('turn_start', state, { runId: event.runId, model: state.model });
        break;
      case 'ended': {
        const { status, reason, changedFiles, check } = event.outcome;
        for (const { runId } of state.runs.filter((run) => run.outcome === event.outcome)) {
          this.record('turn_end', state, {
            runId,
            status,
            reason,
            changedFiles: changedFiles.length,
            checkPassed: check?.passed,
            ms: event.ms,
          });
        }
        break;
      }
      case 'cancelled':
        this.record('cancel', state);
        break;
      case 'answered':
        this.record('approval', state, { answer: event.answer });
        break;
      case 'allowed':
        this.record('consent_used', state, { kind: event.kind, answer: event.answer });
        break;
      case 'reviewed': {
        const name = REVIEWS[event.action];
        if (name) this.record(name, state, { status: event.action, files: event.files.length });
        break;
      }
      default:
    }
  }
}

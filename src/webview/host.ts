import type { FromPage } from './protocol.ts';

/** What outlives the page, which the editor rebuilds whenever it is shown again. */
export interface Saved {
  childSessionKey?: string;
  draft?: string;
}

const api = acquireVsCodeApi<Saved>();

export function post(message: FromPage): void {
  api.postMessage(message);
}

export function saved(): Saved {
  return api.getState() ?? {};
}

export function save(change: Saved): void {
  api.setState({ ...saved(), ...change });
}

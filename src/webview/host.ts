import type { FromPage, ToPage } from './protocol.ts';

/** The state that is saved for the page. The editor throws a hidden page away, and builds it again when it is shown. */
export interface Saved {
  childSessionKey?: string;
  draft?: string;
}

const api = acquireVsCodeApi<Saved>();

export function post(message: FromPage): void {
  api.postMessage(message);
}

/** Returns the function that stops listening. */
export function listen<Type extends ToPage['type']>(
  type: Type,
  listener: (message: Extract<ToPage, { type: Type }>) => void,
): () => void {
  const onMessage = ({ data }: MessageEvent<ToPage>): void => {
    if (data.type === type) listener(data as Extract<ToPage, { type: Type }>);
  };
  addEventListener('message', onMessage);
  return () => removeEventListener('message', onMessage);
}

export function saved(): Saved {
  return api.getState() ?? {};
}

export function save(change: Saved): void {
  api.setState({ ...saved(), ...change });
}

export interface Batched {
  (): void;
  /** Drops a call that is still due. */
  dispose(): void;
}

/** Calls `work` at most once in `ms`, at the end of that time. No timer runs between calls. */
export function batched(ms: number, work: () => void): Batched {
  let timer: NodeJS.Timeout | undefined;
  const dispose = (): void => {
    clearTimeout(timer);
    timer = undefined;
  };
  const request = (): void => {
    timer ??= setTimeout(() => {
      timer = undefined;
      work();
    }, ms);
  };
  return Object.assign(request, { dispose });
}

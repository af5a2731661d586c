/** The promise's value, or `fallback` once `ms` have passed. */
export function within<T, F>(ms: number, promise: Promise<T>, fallback: F): Promise<T | F> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, ms, fallback);
    promise
      .then(resolve, reject)
      .finally(() => clearTimeout(timer))
      .catch(reject);
  });
}

export function unlessAborted<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(new Error("it was given up on"));
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    void promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

export interface Deferred<T> {
  promise: Promise<T>;
  resolve: (value: T) => void;
}

export function deferred<T = void>(): Deferred<T> {
  let resolve!: (value: T) => void;
  const promise = new Promise<T>((settle) => {
    resolve = settle;
  });
  return { promise, resolve };
}

/** For `.catch(ignore)`, where the thing that failed was a tidy-up of something already gone. */
export function ignore(): undefined {
  return undefined;
}

/** Work under way that someone will have to wait for. */
export class PendingWork {
  readonly #work = new Set<Promise<unknown>>();

  get isEmpty(): boolean {
    return this.#work.size === 0;
  }

  add<T>(work: Promise<T>): Promise<T> {
    const leave = (): void => void this.#work.delete(work);
    this.#work.add(work);
    work.then(leave, leave);
    return work;
  }

  async all(): Promise<void> {
    await Promise.all(this.#work);
  }
}

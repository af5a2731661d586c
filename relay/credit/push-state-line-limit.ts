import type { Entry, Recorder } from "../log/journal.ts";

const WINDOW_MS = 5000;
const MAX_MOVES = 100;

/** Bounds the lines of a page that keeps changing its own address. The rest are counted, and the last is still written. */
export class PushStateLineLimit {
  readonly #omitted: { what: "tab_events"; reason: "too_many"; tab: string };
  readonly #recorder: Recorder;
  #window = { endsAt: 0, moves: 0 };
  /** The latest move past the limit, and the line that counts those before it. */
  #held: { write: () => void; timer: NodeJS.Timeout; count: number; entry?: Entry } | undefined;

  constructor(tab: string, recorder: Recorder) {
    this.#omitted = { what: "tab_events", reason: "too_many", tab };
    this.#recorder = recorder;
  }

  offer(write: () => void): void {
    const now = performance.now();
    if (now >= this.#window.endsAt) {
      this.flush();
      this.#window = { endsAt: now + WINDOW_MS, moves: 0 };
    }
    if (++this.#window.moves <= MAX_MOVES) return write();
    const held = this.#held;
    if (!held) {
      this.#held = { write, timer: setTimeout(() => this.flush(), this.#window.endsAt - now).unref(), count: 0 };
      return;
    }
    held.write = write;
    held.count++;
    // With its draft on disk, a kill still leaves word of the loss.
    held.entry ??= this.#recorder.begin({ omitted: this.#omitted });
  }

  /** Call this before any other event of the tab, so that they stay in order. */
  flush(): void {
    const held = this.#held;
    if (!held) return;
    this.#held = undefined;
    clearTimeout(held.timer);
    if (held.entry) this.#recorder.end(held.entry, { omitted: { ...this.#omitted, count: held.count } });
    held.write();
  }
}

import type { Exit } from "../../common/child.ts";

/** One channel to one browser. */
export interface Transport {
  /** Whole JSON messages, in order. */
  send(messages: readonly string[]): void;
  /** The listener may change the buffer. */
  listen(onMessage: (message: Buffer) => void): void;
  /** Settles once the channel, and any process behind it, is gone. `error` has the browser's last words. */
  readonly ended: Promise<Exit>;
  close(): void;
}

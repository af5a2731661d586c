import { open } from "node:fs/promises";
import { codeOf } from "../../common/errors.ts";
import { JsonLines } from "../../common/json-lines.ts";
import { NEWLINE } from "../../common/stream-splitter.ts";
import { unreadable } from "./open-log-source.ts";

/** More than the longest line that a relay writes. */
const CHUNK = 4 * 1024 * 1024;

/** A file that is being appended to. An incomplete last line is left unread, because a restarted writer may truncate it. */
export class GrowingFile {
  readonly #path: string;
  readonly #lines: JsonLines;
  #offset = 0;

  constructor(path: string) {
    this.#path = path;
    this.#lines = new JsonLines(path);
  }

  /** What `read` gives, parsed. */
  async *values(): AsyncGenerator<unknown[]> {
    for await (const chunk of this.read()) yield this.#lines.push(chunk).map(({ value }) => value);
  }

  /** The whole lines added since the last time; with `toTheEnd`, the half one too. A file not yet there has none. */
  async *read(toTheEnd = false): AsyncGenerator<Buffer> {
    const file = await open(this.#path).catch((error: unknown) => {
      if (codeOf(error) !== "ENOENT") throw unreadable(this.#path, error);
    });
    if (!file) return;
    try {
      for (const { size } = await file.stat(); this.#offset < size; ) {
        const buffer = Buffer.allocUnsafe(Math.min(CHUNK, size - this.#offset));
        const { bytesRead } = await file.read(buffer, 0, buffer.length, this.#offset);
        const whole = buffer.subarray(0, bytesRead).lastIndexOf(NEWLINE) + 1;
        const length = whole || (toTheEnd || bytesRead === CHUNK ? bytesRead : 0);
        if (length === 0) return;
        this.#offset += length;
        yield buffer.subarray(0, length);
      }
    } finally {
      await file.close();
    }
  }
}

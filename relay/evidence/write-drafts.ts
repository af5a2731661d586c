import { join } from "node:path";
import { NETWORK_WRITE_AHEAD_FILE, unwrittenRequests } from "../../protocol/log-folder.ts";
import type { RequestLine } from "../../protocol/request-line-schema.ts";
import { WriteAheadFile } from "../log/write-ahead.ts";
import type { SealedJsonlFile } from "./side-file.ts";

/** Keeps each write on disk from the moment that Chromium reports it, so that a kill does not lose one that is under way. */
export class WriteDrafts {
  readonly #logDir: string;
  readonly #file: SealedJsonlFile;
  /** A write enters when it is sent, and leaves when its line is written. */
  readonly #draftsByKey = new Map<object, { id: number; text: string }>();
  #writeAhead: WriteAheadFile | undefined;
  #lastId = 0;

  constructor(logDir: string, file: SealedJsonlFile) {
    this.#logDir = logDir;
    this.#file = file;
  }

  /** What a killed run in this folder left under way gets its line now. */
  start(): void {
    this.#file.write(unwrittenRequests(this.#logDir).map((request) => JSON.stringify(request)));
    this.#attempt(() =>
      (this.#writeAhead = new WriteAheadFile(join(this.#logDir, NETWORK_WRITE_AHEAD_FILE))).replace(""),
    );
  }

  /** A later draft under the same key replaces an earlier one. `request` has been redacted. */
  draft(key: object, request: RequestLine): void {
    const id = this.#draftsByKey.get(key)?.id ?? ++this.#lastId;
    const text = `${JSON.stringify({ id, request })}\n`;
    this.#draftsByKey.set(key, { id, text });
    this.#attempt(() => this.#writeAhead?.append(text));
  }

  written(keys: readonly object[]): void {
    if (keys.filter((key) => this.#draftsByKey.delete(key)).length === 0) return;
    if (this.#draftsByKey.size > 0 && !this.#writeAhead?.isOvergrown) return;
    this.#attempt(() => this.#writeAhead?.replace(Array.from(this.#draftsByKey.values(), ({ text }) => text).join("")));
  }

  close(): void {
    this.#writeAhead?.close({ keep: true });
    if (this.#draftsByKey.size > 0)
      this.#file.write(unwrittenRequests(this.#logDir).map((each) => JSON.stringify(each)));
    this.#writeAhead?.close({ keep: false });
    this.#writeAhead = undefined;
  }

  #attempt(write: () => void): void {
    try {
      write();
    } catch {
      this.#file.onOmitted("write_failed");
    }
  }
}

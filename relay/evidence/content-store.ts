import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import type { Diagnostics } from "../../common/diagnostics.ts";
import { codeOf } from "../../common/errors.ts";
import { ignore } from "../../common/promise-helpers.ts";
import { contentName } from "../../protocol/hash-chain.ts";
import type { OnOmitted } from "./omission-log.ts";

export type Kept = { file: string; missing?: undefined } | { file?: undefined; missing: "disk_cap" | "write_failed" };

/** A folder of files that are named for their content, each once and under a cap for each episode. Writes take turns, off the hot path. */
export class ContentAddressedFolder {
  readonly #folder: string;
  readonly #capBytes: number;
  readonly #diagnostics: Diagnostics;
  readonly #onOmitted: OnOmitted;
  /** This episode's, so the cap bounds them. */
  readonly #files = new Set<string>();
  #bytes = 0;
  #opened: Promise<unknown> | undefined;
  #turn: Promise<unknown> = Promise.resolve();
  #hasWarned = false;

  constructor(folder: string, capBytes: number, diagnostics: Diagnostics, onOmitted: OnOmitted) {
    this.#onOmitted = onOmitted;
    this.#folder = folder;
    this.#capBytes = capBytes;
    this.#diagnostics = diagnostics;
  }

  get isFull(): boolean {
    return this.#bytes >= this.#capBytes;
  }

  beginEpisode(): void {
    this.#files.clear();
    this.#bytes = 0;
  }

  /** Notes a file that is not even fetched, since the store is full. */
  turnDown(): { missing: "disk_cap" } {
    this.#onOmitted("cap");
    return { missing: "disk_cap" };
  }

  keep(content: Buffer, extension: string): Promise<Kept> {
    const done = this.#turn
      .then(() => (this.#opened ??= mkdir(this.#folder).catch(ignore)))
      .then(() => this.#write(contentName(content, extension), content))
      .catch((error: unknown): Kept => {
        if (!this.#hasWarned) this.#diagnostics.warn(`${basename(this.#folder)} cannot be written (${codeOf(error)})`);
        this.#hasWarned = true;
        this.#opened = undefined;
        this.#onOmitted("write_failed");
        return { missing: "write_failed" };
      });
    this.#turn = done;
    return done;
  }

  async #write(file: string, content: Buffer): Promise<Kept> {
    if (this.#files.has(file)) return { file };
    if (this.#bytes + content.length > this.#capBytes) {
      this.#bytes = this.#capBytes;
      return this.turnDown();
    }
    // So that a kill or a full disk leaves no half file under a name that vouches for it.
    const temporary = join(this.#folder, "next.new");
    await writeFile(temporary, content).catch(async (error: unknown) => {
      await rm(temporary, { force: true });
      throw error;
    });
    await rename(temporary, join(this.#folder, file));
    this.#files.add(file);
    this.#bytes += content.length;
    return { file };
  }
}

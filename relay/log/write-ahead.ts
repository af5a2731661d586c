import { renameSync, rmSync, writeFileSync } from "node:fs";
import { AppendFile } from "./append-file.ts";

const MIN_COMPACT_BYTES = 4 * 1024 * 1024;

/** Drafts of the entries that have begun. Most soon have a line in the log, so the file is rewritten as it grows. */
export class WriteAheadFile {
  readonly #path: string;
  readonly #temporary: string;
  #open: AppendFile | undefined;
  #compactAt = MIN_COMPACT_BYTES;

  constructor(path: string) {
    this.#path = path;
    this.#temporary = `${path}.new`;
    this.#open = new AppendFile(path);
  }

  get #file(): AppendFile {
    return (this.#open ??= new AppendFile(this.#path));
  }

  get isOvergrown(): boolean {
    return this.#file.size > this.#compactAt;
  }

  append(drafts: string): void {
    this.#file.append(drafts);
  }

  /** Puts these drafts on disk, and drops the others if it can. A kill leaves the old drafts or the new. */
  replace(drafts: string): void {
    if (drafts === "") this.#file.truncate(0);
    else if (!this.#swapIn(drafts)) this.append(drafts);
    this.#compactAt = this.#file.size + Math.max(MIN_COMPACT_BYTES, 3 * Buffer.byteLength(drafts));
  }

  close({ keep }: { keep: boolean }): void {
    this.#closeFile();
    if (!keep) for (const path of [this.#path, this.#temporary]) rmSync(path, { force: true });
  }

  /** Windows renames nothing over a file that is open, whether here, in a reader or in a virus scanner. */
  #swapIn(drafts: string): boolean {
    try {
      writeFileSync(this.#temporary, drafts);
      this.#closeFile();
      renameSync(this.#temporary, this.#path);
      return true;
    } catch {
      rmSync(this.#temporary, { force: true });
      return false;
    }
  }

  #closeFile(): void {
    this.#open?.close();
    this.#open = undefined;
  }
}

import { closeSync, fdatasync, fdatasyncSync, fstatSync, ftruncateSync, openSync, readSync, writeSync } from "node:fs";

/** A file that grows by whole writes or not at all, so that a full disk leaves no half line. */
export class AppendFile {
  readonly #fd: number;
  /** Windows cannot truncate through a descriptor that appends. */
  readonly #truncatingFd: number;
  #size: number;
  #hasPartialWrite = false;
  #syncing: "no" | "yes" | "again" = "no";
  #closed = false;

  constructor(path: string) {
    this.#fd = openSync(path, "a+");
    try {
      this.#truncatingFd = openSync(path, "r+");
    } catch (error) {
      closeSync(this.#fd);
      throw error;
    }
    this.#size = fstatSync(this.#fd).size;
  }

  get size(): number {
    return this.#size;
  }

  /** False once the file was deleted under us: writes would succeed and go nowhere. */
  get exists(): boolean {
    return fstatSync(this.#fd).nlink > 0;
  }

  append(text: string): void {
    if (this.#hasPartialWrite) this.truncate(this.#size);
    const bytes = Buffer.from(text);
    try {
      for (let written = 0; written < bytes.length; ) written += writeSync(this.#fd, bytes, written);
    } catch (error) {
      this.#hasPartialWrite = true;
      this.truncate(this.#size);
      throw error;
    }
    this.#size += bytes.length;
  }

  truncate(size: number): void {
    ftruncateSync(this.#truncatingFd, size);
    this.#size = size;
    this.#hasPartialWrite = false;
  }

  read(start: number, end: number): Buffer {
    const bytes = Buffer.allocUnsafe(end - start);
    return bytes.subarray(0, readSync(this.#fd, bytes, 0, bytes.length, start));
  }

  /** Syncs on the thread pool. Requests made during a sync share the next one. */
  syncSoon(onError: (error: Error) => void): void {
    if (this.#syncing !== "no") {
      this.#syncing = "again";
      return;
    }
    this.#syncing = "yes";
    fdatasync(this.#fd, (error) => {
      const again = this.#syncing === "again";
      this.#syncing = "no";
      if (this.#closed) return;
      if (error) onError(error);
      if (again) this.syncSoon(onError);
    });
  }

  sync(): void {
    fdatasyncSync(this.#fd);
  }

  close(): void {
    this.#closed = true;
    closeSync(this.#truncatingFd);
    closeSync(this.#fd);
  }
}

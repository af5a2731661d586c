import { createHash, hash } from "node:crypto";

/** The `prev` of a log's first line. */
export const CHAIN_START = "0".repeat(64);

/** `line` is without BOM or line ending. */
export function hashLine(line: string | Uint8Array): string {
  return hash("sha256", line, "hex");
}

/** The name that vouches for a file's content. */
export const contentName = (bytes: Uint8Array, extension: string): string =>
  `${hash("sha256", bytes).slice(0, 32)}.${extension}`;

/** What a `stop` line says of a file beside the log. */
export class FileSeal {
  lines = 0;
  readonly #hash = createHash("sha256");

  /** `line` is without BOM or line ending. A blank one does not count. */
  add(line: string | Buffer): void {
    if (line.length === 0) return;
    this.lines++;
    this.#hash.update(line).update("\n");
  }

  get sha256(): string {
    return this.#hash.copy().digest("hex");
  }
}

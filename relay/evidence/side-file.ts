import { existsSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Diagnostics } from "../../common/diagnostics.ts";
import { codeOf } from "../../common/errors.ts";
import { bareLine, NEWLINE, StreamSplitter } from "../../common/stream-splitter.ts";
import { FileSeal } from "../../protocol/hash-chain.ts";
import type { Stop } from "../../protocol/log-line-schemas.ts";
import { AppendFile } from "../log/append-file.ts";
import type { OnOmitted } from "./omission-log.ts";

const CHUNK = 256 * 1024;

/** A file of JSON lines beside the log, made when first written to. It keeps the seal of all that it holds. */
export class SealedJsonlFile {
  readonly #name: string;
  readonly #path: string;
  readonly #diagnostics: Diagnostics;
  readonly onOmitted: OnOmitted;
  /** Where this episode's lines begin. Those of an earlier run in the folder count as its own. */
  episodeOffset = 0;
  #open: { file: AppendFile; seal: FileSeal } | undefined;
  #isFailing = false;
  #closed = false;

  constructor(logDir: string, name: string, diagnostics: Diagnostics, onOmitted: OnOmitted) {
    this.onOmitted = onOmitted;
    this.#name = name;
    this.#path = join(logDir, name);
    this.#diagnostics = diagnostics;
  }

  get episodeBytes(): number {
    return (this.#open?.file.size ?? 0) - this.episodeOffset;
  }

  beginEpisode(): void {
    this.episodeOffset += this.episodeBytes;
  }

  write(lines: readonly string[]): void {
    if (this.#closed) return;
    try {
      const { file, seal } = (this.#open ??= this.#resume());
      file.append(lines.map((line) => `${line}\n`).join(""));
      for (const line of lines) seal.add(line);
      this.#isFailing = false;
    } catch (error) {
      if (!this.#isFailing)
        this.#diagnostics.warn(`${this.#name} cannot be written (${codeOf(error)}); lines are being lost`);
      this.#isFailing = true;
      if (lines.length > 0) this.onOmitted("write_failed");
    }
  }

  /** The lines from a byte offset on. */
  linesFrom(offset: number): Iterable<Buffer> {
    return this.#open ? linesOf(this.#open.file, offset) : [];
  }

  /** Gives its part of the `stop` line, which covers what earlier runs left in it too. */
  close(): NonNullable<Stop["files"]> {
    if (existsSync(this.#path)) this.write([]);
    this.#closed = true;
    if (!this.#open) return {};
    const { file, seal } = this.#open;
    file.close();
    return { [this.#name]: { lines: seal.lines, sha256: seal.sha256 } };
  }

  /** A kill may have left half a line. */
  #resume(): { file: AppendFile; seal: FileSeal } {
    if (!existsSync(dirname(this.#path))) mkdirSync(dirname(this.#path));
    const [file, seal] = [new AppendFile(this.#path), new FileSeal()];
    if (file.size > 0 && file.read(file.size - 1, file.size)[0] !== NEWLINE) file.append("\n");
    for (const line of linesOf(file, 0)) seal.add(bareLine(line));
    return { file, seal };
  }
}

function* linesOf(file: AppendFile, offset: number): Generator<Buffer> {
  const splitter = new StreamSplitter(NEWLINE);
  for (let start = offset; start < file.size; start += CHUNK) {
    const batch: Buffer[] = [];
    splitter.push(file.read(start, start + CHUNK), (line) => batch.push(line));
    yield* batch;
  }
}

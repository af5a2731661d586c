import { join } from "node:path";
import type { Diagnostics } from "../../common/diagnostics.ts";
import { codeOf } from "../../common/errors.ts";
import { parseJson } from "../../common/json.ts";
import { NEWLINE, Splitter } from "../../common/split.ts";
import { NETWORK_FILE } from "../../protocol/log-folder.ts";
import { type RequestLine, RequestSchema } from "../../protocol/network.ts";
import { fits } from "../../protocol/validate.ts";
import { AppendFile } from "../log/append-file.ts";
import type { Redactor } from "../privacy/redactor.ts";

const MAX_BODY = 64 * 1024;
const CHUNK = 256 * 1024;
const MAX_TEXT = 8 * 1024;

const cut = (text: string, limit: number): string => text.slice(0, limit).toWellFormed();

/** `browser-network.jsonl`. Each line is redacted, and then cut to size. */
export class NetworkFile {
  readonly #path: string;
  readonly #redactor: Redactor;
  readonly #diagnostics: Diagnostics;
  #file: AppendFile | undefined;
  #isFailing = false;
  #closed = false;
  /** Where the last reading began. The next one usually begins a little later. */
  #cursor = { lines: 0, offset: 0 };

  constructor(logDir: string, redactor: Redactor, diagnostics: Diagnostics) {
    this.#path = join(logDir, NETWORK_FILE);
    this.#redactor = redactor;
    this.#diagnostics = diagnostics;
  }

  get size(): number {
    return this.#file?.size ?? 0;
  }

  write(requests: RequestLine[]): void {
    if (this.#closed) return;
    const lines = requests.map((request) => {
      const { body, ...line } = this.#redactor.request(request);
      const text =
        body?.text === undefined
          ? {}
          : { text: cut(body.text, MAX_BODY), ...(body.text.length > MAX_BODY && { cut: true }) };
      const bounded = (key: string, value: unknown): unknown =>
        typeof value === "string" && key !== "text" ? cut(value, MAX_TEXT) : value;
      return `${JSON.stringify({ ...line, body: body && { ...body, ...text } }, bounded)}\n`;
    });
    try {
      (this.#file ??= this.#open()).append(lines.join(""));
      this.#isFailing = false;
    } catch (error) {
      if (!this.#isFailing) this.#diagnostics.warn(`requests cannot be written (${codeOf(error)}), and are being lost`);
      this.#isFailing = true;
    }
  }

  /** The requests after so many of the file's lines, each with its line's number. */
  *requestsAfter(skipped: number): Generator<[number, RequestLine]> {
    if (skipped < this.#cursor.lines) this.#cursor = { lines: 0, offset: 0 };
    const splitter = new Splitter(NEWLINE);
    let { lines, offset } = this.#cursor;
    for (let start = offset; this.#file && start < this.#file.size; start += CHUNK) {
      const batch: Buffer[] = [];
      splitter.push(this.#file.read(start, start + CHUNK), (line) => batch.push(line));
      for (const line of batch) {
        if (lines <= skipped) this.#cursor = { lines, offset };
        offset += line.length + 1;
        const request = ++lines > skipped && parseJson(line.toString());
        if (fits(RequestSchema, request)) yield [lines, request];
      }
    }
  }

  close(): void {
    this.#closed = true;
    this.#file?.close();
  }

  /** A kill may have left half a line. */
  #open(): AppendFile {
    const file = new AppendFile(this.#path);
    if (file.size > 0 && file.read(file.size - 1, file.size)[0] !== NEWLINE) file.append("\n");
    return file;
  }
}

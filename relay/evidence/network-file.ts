import { parseJson } from "../../common/json.ts";
import { type RequestLine, RequestSchema } from "../../protocol/request-line-schema.ts";
import { fits } from "../../protocol/schema-validation.ts";
import type { PrivacyGate } from "../privacy/privacy-gate.ts";
import { inBrief } from "./request-selection.ts";
import type { SealedJsonlFile } from "./side-file.ts";

const MAX_TEXT = 8 * 1024;

const cut = (text: string, limit: number): string => text.slice(0, limit).toWellFormed();

/** `browser-network.jsonl`. Each line is redacted, and then cut to size. */
export class NetworkFile {
  readonly #file: SealedJsonlFile;
  readonly #gate: PrivacyGate;
  readonly #isBrief: boolean;
  readonly #maxBody: number;
  /** Where the last reading began. The next one usually begins a little later. */
  #cursor = { lines: 0, offset: 0 };

  constructor(file: SealedJsonlFile, gate: PrivacyGate, isBrief: boolean, maxBody: number) {
    this.#isBrief = isBrief;
    this.#maxBody = maxBody;
    this.#file = file;
    this.#gate = gate;
  }

  write(requests: RequestLine[]): void {
    const lines = requests.map((request) => {
      const { body, ...line } = this.#gate.request(this.#isBrief ? inBrief(request) : request);
      const text =
        body?.text === undefined
          ? {}
          : { text: cut(body.text, this.#maxBody), ...(body.text.length > this.#maxBody && { cut: true }) };
      const bounded = (key: string, value: unknown): unknown =>
        typeof value === "string" && key !== "text" ? cut(value, MAX_TEXT) : value;
      return JSON.stringify({ ...line, body: body && { ...body, ...text } }, bounded);
    });
    this.#file.write(lines);
  }

  /** The requests after so many of the file's lines, each with its line's number. */
  *requestsAfter(skipped: number): Generator<[number, RequestLine]> {
    if (skipped < this.#cursor.lines) this.#cursor = { lines: 0, offset: 0 };
    let { lines, offset } = this.#cursor;
    for (const line of this.#file.linesFrom(offset)) {
      if (lines <= skipped) this.#cursor = { lines, offset };
      offset += line.length + 1;
      const request = ++lines > skipped && parseJson(line.toString());
      if (fits(RequestSchema, request)) yield [lines, request];
    }
  }
}

import { UsageError } from "../../common/errors.ts";
import { parseJson } from "../../common/json.ts";
import { LineSplitter } from "../../common/json-lines.ts";
import { bareLine } from "../../common/stream-splitter.ts";
import { CHAIN_START, hashLine } from "../../protocol/hash-chain.ts";
import type { Line } from "../../protocol/log-line-schemas.ts";
import { isLine } from "../../protocol/log-folder.ts";
import { LOG_FORMAT } from "../../protocol/version.ts";
import { AppendFile } from "./append-file.ts";
import { SeqIndex } from "./seq-index.ts";

/** A line with everything but its `prev`, which depends on what gets written before it. */
export interface UnchainedLine {
  seq: number;
  at: string;
  /** The JSON of the redacted body. */
  body: string;
}

export function lineText({ seq, at, body }: UnchainedLine, prev?: string): string {
  return `{"seq":${seq},"at":"${at}",${prev ? `"prev":"${prev}",` : ""}${body.slice(1)}`;
}

const CHUNK = 1024 * 1024;

/** `browser-log.jsonl`: its hash chain, and finding its lines by seq. */
export class LogFile {
  readonly file: AppendFile;
  readonly #path: string;
  readonly #index = new SeqIndex();
  #head = CHAIN_START;

  constructor(path: string) {
    this.#path = path;
    this.file = new AppendFile(path);
  }

  get head(): string {
    return this.#head;
  }

  /** Reads what earlier runs wrote. A torn last line is cut off, so that the file stays JSON Lines, and returned. */
  resume(onLine: (line: Line, offset: number) => void): string | undefined {
    const splitter = new LineSplitter(this.#path);
    let offset = 0;
    let last: Buffer | undefined;
    let sawLine = false;
    const take = (raw: Buffer): boolean => {
      const bare = bareLine(raw);
      const text = bare.toString();
      const line = parseJson(text);
      if (text.trim() !== "") last = bare;
      if (isLine(line)) {
        if ((line.start?.format ?? 0) > LOG_FORMAT) {
          throw new UsageError(`${this.#path} is in a newer format than this tabtrail writes; use another folder`);
        }
        sawLine = true;
        this.#index.add(line.seq, offset + bare.byteOffset - raw.byteOffset, offset + raw.length);
        onLine(line, offset);
      }
      offset += raw.length + 1;
      return isLine(line);
    };
    for (let start = 0; start < this.file.size; start += CHUNK)
      splitter.push(this.file.read(start, start + CHUNK), take);

    const rest = splitter.end().raw;
    const restText = bareLine(rest).toString();
    const isWhole = isLine(parseJson(restText));
    if (!sawLine && !isWhole && (last || !/^(\{|\0|\s*$)/.test(restText))) {
      throw new UsageError(`${this.#path} exists and is not a browser log; use another folder`);
    }
    if (isWhole) {
      take(rest);
      this.file.append("\n");
    } else if (rest.length > 0) {
      this.file.truncate(offset);
    }
    if (last) this.#head = hashLine(last);
    return isWhole || restText.trim() === "" ? undefined : restText;
  }

  /** Writes all the lines, or throws and leaves the file and the chain as they were. */
  append(lines: readonly UnchainedLine[]): void {
    let head = this.#head;
    const texts = lines.map((line) => {
      const text = lineText(line, head);
      head = hashLine(text);
      return text;
    });
    let offset = this.file.size;
    this.file.append(`${texts.join("\n")}\n`);
    this.#head = head;
    lines.forEach(({ seq }, index) => {
      const end = offset + Buffer.byteLength(texts[index] ?? "");
      this.#index.add(seq, offset, end);
      offset = end + 1;
    });
  }

  page(after: number, upTo: number, most: number): [Line[], number] {
    return this.#index.page((start, end) => this.file.read(start, end), after, upTo, most);
  }
}

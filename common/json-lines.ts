import { UsageError } from "./errors.ts";
import { isObject, MAX_NESTING, nestsTooDeep, parseJson } from "./json.ts";
import { bareLine, NEWLINE, StreamSplitter } from "./stream-splitter.ts";

const MAX_LINE_MIB = 64;
const MAX_LINE_BYTES = MAX_LINE_MIB * 1024 * 1024;
/** Passing over a line takes about as long as reading this many bytes, however short it is. */
const LINE_COST = 4096;
/** A long file may have this many blank or damaged lines for each record. */
const SKIPS_PER_RECORD = 16;

/** Gets a line without its line feed, and says whether it holds a record. */
type OnLine = (raw: Buffer, number: number) => boolean;

/** Cuts a file of JSON lines into lines, and refuses one that would exhaust the stack, the memory or the user's time. */
export class LineSplitter {
  readonly #name: string;
  readonly #splitter = new StreamSplitter(NEWLINE);
  #lines = 0;
  #records = 0;
  #skippedCost = 0;

  constructor(name: string) {
    this.#name = name;
  }

  push(chunk: Buffer, onLine: OnLine): void {
    this.#splitter.push(chunk, (raw) => {
      this.#check(raw);
      if (onLine(raw, ++this.#lines)) this.#records++;
      else this.#skip(raw);
    });
    this.#checkLength(this.#splitter.held);
  }

  /** What follows the last line feed. */
  end(): { raw: Buffer; number: number } {
    const raw = this.#splitter.takeRest();
    this.#check(raw);
    return { raw, number: this.#lines + 1 };
  }

  #check(raw: Buffer): void {
    this.#checkLength(raw.length);
    if (nestsTooDeep(raw)) throw this.#refusal(`nests deeper than ${MAX_NESTING} levels`);
  }

  #checkLength(bytes: number): void {
    if (bytes > MAX_LINE_BYTES) throw this.#refusal(`is longer than ${MAX_LINE_MIB} MiB`);
  }

  #refusal(why: string): UsageError {
    return new UsageError(`line ${this.#lines + 1} of ${this.#name} ${why}`);
  }

  #skip(raw: Buffer): void {
    this.#skippedCost += Math.max(LINE_COST, raw.length);
    if (this.#skippedCost <= MAX_LINE_BYTES + this.#records * SKIPS_PER_RECORD * LINE_COST) return;
    const share = `${this.#lines - this.#records} of its first ${this.#lines}`;
    throw new UsageError(`${this.#name} is mostly blank or damaged lines: ${share}`);
  }
}

export interface JsonLine {
  /** Counted from 1, as an editor does. */
  number: number;
  /** Without BOM or line ending. */
  bytes: Buffer;
  /** `undefined` when it is not JSON. */
  value: unknown;
}

function parsed(raw: Buffer, number: number): JsonLine {
  const bytes = bareLine(raw);
  return { number, bytes, value: parseJson(bytes.toString()) };
}

/** Parses a file of JSON objects, one to a line, within the bounds of `LineSplitter`. */
export class JsonLines {
  readonly #splitter: LineSplitter;

  constructor(name: string) {
    this.#splitter = new LineSplitter(name);
  }

  push(chunk: Buffer): JsonLine[] {
    const lines: JsonLine[] = [];
    this.#splitter.push(chunk, (raw, number) => {
      const line = parsed(raw, number);
      lines.push(line);
      return isObject(line.value);
    });
    return lines;
  }

  /** What follows the last line feed. */
  end(): JsonLine {
    const { raw, number } = this.#splitter.end();
    return parsed(raw, number);
  }
}

const [OPEN_BRACE, COLON] = [0x7b, 0x3a];

/** Refuses what `LineSplitter` does, quickly, since it parses nothing. Gives the first and the last line that may be records. */
export async function checkLines(
  name: string,
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
): Promise<{ first?: Buffer; last?: Buffer }> {
  const splitter = new LineSplitter(name);
  const ends: { first?: Buffer; last?: Buffer } = {};
  const take = (raw: Buffer): boolean => {
    if (!raw.includes(OPEN_BRACE) || !raw.includes(COLON)) return false;
    ends.first ??= raw;
    ends.last = raw;
    return true;
  };
  for await (const chunk of chunks) splitter.push(chunk, take);
  take(splitter.end().raw);
  return ends;
}

/** Cuts a stream of chunks into the pieces between delimiters, copying a piece only when it spans chunks. */
export class StreamSplitter {
  readonly #delimiter: number;
  #parts: Buffer[] = [];
  #held = 0;

  constructor(delimiter: number) {
    this.#delimiter = delimiter;
  }

  /** Bytes since the last delimiter. */
  get held(): number {
    return this.#held;
  }

  push(chunk: Buffer, onPiece: (piece: Buffer) => void): void {
    let start = 0;
    for (let end = chunk.indexOf(this.#delimiter); end >= 0; end = chunk.indexOf(this.#delimiter, start)) {
      const tail = chunk.subarray(start, end);
      start = end + 1;
      if (this.#parts.length === 0) {
        onPiece(tail);
      } else {
        this.#parts.push(tail);
        onPiece(this.takeRest());
      }
    }
    if (start === chunk.length) return;
    this.#parts.push(chunk.subarray(start));
    this.#held += chunk.length - start;
  }

  takeRest(): Buffer {
    const rest = Buffer.concat(this.#parts);
    this.#parts = [];
    this.#held = 0;
    return rest;
  }
}

export const NEWLINE = 0x0a;

/** A line as the chain hashes it: no BOM, no carriage return. */
export function bareLine(line: Buffer): Buffer {
  const start = line[0] === 0xef && line[1] === 0xbb && line[2] === 0xbf ? 3 : 0;
  const end = line[line.length - 1] === 0x0d ? line.length - 1 : line.length;
  return start === 0 && end === line.length ? line : line.subarray(start, end);
}

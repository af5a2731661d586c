import { parseJson } from "../../common/json.ts";
import type { Line } from "../../protocol/log-line-schemas.ts";
import { isLine } from "../../protocol/log-folder.ts";

const BLOCK = 256;
/** Two stretches of the file this close are read as one. */
const NEAR_BYTES = 32 * 1024;
const MAX_PAGE_BYTES = 32 * 1024 * 1024;

/** Where in the unsorted file each block of seqs lies, at a few bytes for a hundred lines. */
export class SeqIndex {
  /** Block number to `[start, end, start, end…]` byte offsets. */
  readonly #extentsByBlock = new Map<number, number[]>();

  add(seq: number, start: number, end: number): void {
    const block = Math.floor(seq / BLOCK);
    const extents = this.#extentsByBlock.get(block);
    if (!extents) this.#extentsByBlock.set(block, [start, end]);
    else if (start - (extents.at(-1) ?? 0) <= NEAR_BYTES) extents[extents.length - 1] = end;
    else extents.push(start, end);
  }

  /** Lines with `after < seq <= upTo`, sorted, and the seq up to which none is left out. */
  page(read: (start: number, end: number) => Buffer, after: number, upTo: number, most: number): [Line[], number] {
    const lines: Line[] = [];
    let covered = after;
    let bytes = 0;
    while (covered < upTo && lines.length < most && bytes < MAX_PAGE_BYTES) {
      const block = Math.floor((covered + 1) / BLOCK);
      const last = Math.min(upTo, (block + 1) * BLOCK - 1);
      const extents = this.#extentsByBlock.get(block) ?? [];
      for (let i = 0; i < extents.length; i += 2) {
        for (const text of read(extents[i] ?? 0, extents[i + 1] ?? 0)
          .toString()
          .split("\n")) {
          const line = parseJson(text);
          if (!isLine(line) || line.seq <= covered || line.seq > last) continue;
          lines.push(line);
          bytes += text.length;
        }
      }
      covered = last;
    }
    lines.sort((a, b) => a.seq - b.seq);
    return lines.length > most ? [lines.slice(0, most), lines[most - 1]?.seq ?? after] : [lines, covered];
  }
}

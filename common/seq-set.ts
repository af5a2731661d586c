export type SeqRange = [from: number, to: number];

/** A set of seqs kept as ranges. A log's seqs are nearly all in a row, so it stays small however long the log. */
export class SeqSet {
  #ranges: SeqRange[] = [];

  get ranges(): SeqRange[] {
    return this.#ranges.map(([from, to]) => [from, to]);
  }

  get highest(): number {
    return this.#ranges.at(-1)?.[1] ?? 0;
  }

  has(seq: number): boolean {
    return (this.#ranges[this.#firstEndingAtOrAfter(seq)]?.[0] ?? Number.POSITIVE_INFINITY) <= seq;
  }

  add(from: number, to = from): void {
    const last = this.#ranges[this.#ranges.length - 1];
    if (last && last[1] === from - 1 && to >= from) return void (last[1] = to);
    const first = this.#firstEndingAtOrAfter(from - 1);
    const merged: SeqRange = [from, to];
    let next = first;
    for (let range = this.#ranges[next]; range && range[0] <= to + 1; range = this.#ranges[++next]) {
      merged[0] = Math.min(merged[0], range[0]);
      merged[1] = Math.max(merged[1], range[1]);
    }
    this.#ranges.splice(first, next - first, merged);
  }

  /** The ranges from 1 to the highest seq that are not in the set. */
  holes(): SeqRange[] {
    return this.#ranges.flatMap(([from], index): SeqRange[] => {
      const expected = (this.#ranges[index - 1]?.[1] ?? 0) + 1;
      return from > expected ? [[expected, from - 1]] : [];
    });
  }

  #firstEndingAtOrAfter(seq: number): number {
    let low = 0;
    let high = this.#ranges.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.#ranges[middle]?.[1] ?? 0) < seq) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

/** A set of bounded size. The item that was added longest ago makes room. */
export class RecentSet<T> implements Iterable<T> {
  readonly #items = new Set<T>();
  readonly #limit: number;
  readonly #onDropped: ((item: T) => void) | undefined;

  constructor(limit: number, onDropped?: (item: T) => void) {
    this.#limit = limit;
    this.#onDropped = onDropped;
  }

  has(item: T): boolean {
    return this.#items.has(item);
  }

  add(item: T): void {
    this.#items.delete(item);
    this.#items.add(item);
    for (const oldest of this.#items) {
      if (this.#items.size <= this.#limit) break;
      this.#items.delete(oldest);
      this.#onDropped?.(oldest);
    }
  }

  [Symbol.iterator](): Iterator<T> {
    return this.#items.values();
  }
}

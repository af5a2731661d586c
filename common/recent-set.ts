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

  delete(item: T): boolean {
    return this.#items.delete(item);
  }

  takeAll(): T[] {
    const items = [...this.#items];
    this.#items.clear();
    return items;
  }

  [Symbol.iterator](): Iterator<T> {
    return this.#items.values();
  }
}

/** Sets a key as the newest, and drops the oldest from a map that has grown past `limit`. */
export function setRecent<K, V>(map: Map<K, V>, key: K, value: V, limit: number): void {
  map.delete(key);
  map.set(key, value);
  for (const oldest of map.keys()) if (map.size <= limit || !map.delete(oldest)) break;
}

/** Adds to a list, and drops the oldest from one that has grown past `limit`. Gives the item. */
export function pushRecent<T>(list: T[], item: T, limit: number): T {
  if (list.push(item) > limit) list.shift();
  return item;
}

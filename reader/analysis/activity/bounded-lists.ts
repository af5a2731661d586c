/** A list of bounded length, in the order that things happened. */
export interface Listing<T> {
  items: T[];
  /** How many further items there are. */
  more: number;
  /** Entries or requests that came too late in a very long run to be looked at. They may hold further items. */
  unexamined: number;
}

export const MAX_ITEMS = 1000;

export function listing<T>(all: T[], { more = 0, unexamined = 0 } = {}): Listing<T> {
  return { items: all.slice(0, MAX_ITEMS), more: more + Math.max(0, all.length - MAX_ITEMS), unexamined };
}

/** `order` is an entry's seq, or a request's time. What a filter left out is kept as context, and is not selected. */
export type Placed<T> = T & { order: number; isSelected: boolean };

/** Keeps the earliest of the notes that it is offered, whatever order they come in, and counts the rest. */
export class EarliestNotes<T> {
  readonly #limit: number;
  readonly #notes: Placed<T>[] = [];
  #horizon = Number.POSITIVE_INFINITY;
  #dropped = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** `make` is not called for a note that is too late to be kept, which in a long log is most of them. */
  offer(order: number, isSelected: boolean, make: () => T): void {
    if (order >= this.#horizon) this.#dropped += Number(isSelected);
    else if (this.#notes.push({ order, isSelected, ...make() }) >= this.#limit * 1.5) this.#trim();
  }

  /** No note before `horizon` is missing. `dropped` counts the selected ones that are. */
  kept(): { notes: readonly Placed<T>[]; dropped: number; horizon: number } {
    this.#trim();
    return { notes: this.#notes, dropped: this.#dropped, horizon: this.#horizon };
  }

  #trim(): void {
    const late = this.#notes.sort((a, b) => a.order - b.order).splice(this.#limit);
    this.#horizon = late[0]?.order ?? this.#horizon;
    this.#dropped += late.filter(({ isSelected }) => isSelected).length;
  }
}

export function groupBy<T>(items: readonly T[], keyOf: (item: T) => string): Map<string, [T, ...T[]]> {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** The index of the first of these sorted items that `isLate`, or their number. */
export function firstLate<T>(items: readonly T[], isLate: (item: T) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isLate(items[middle] as T)) high = middle;
    else low = middle + 1;
  }
  return low;
}

import { groupBy, type Placed } from "./bounded-lists.ts";
import type { CallNote } from "./entry-notes.ts";

/** One role's acting calls in a row that had the same tool and arguments, and ended on the same page. */
export interface Repeat {
  words: string;
  url: string;
  count: number;
  failed: number;
  first: number;
  last: number;
}

const isSame = (a: CallNote, b: CallNote): boolean =>
  a.fingerprint !== undefined && a.fingerprint === b.fingerprint && a.tab === b.tab && a.url === b.url;

export function repeatsOf(calls: readonly Placed<CallNote>[]): Repeat[] {
  const repeats: Repeat[] = [];
  for (const own of groupBy(calls, ({ role }) => role).values()) {
    let start = 0;
    for (const [index, call] of own.entries()) {
      const next = own[index + 1];
      if (next && isSame(call, next)) continue;
      const row = own.slice(start, index + 1);
      start = index + 1;
      if (row.length < 2 || !row.some(({ isSelected }) => isSelected)) continue;
      repeats.push({
        words: call.words,
        url: call.url,
        count: row.length,
        failed: row.filter(({ failed }) => failed).length,
        first: (row[0] ?? call).order,
        last: call.order,
      });
    }
  }
  return repeats.sort((a, b) => a.first - b.first);
}

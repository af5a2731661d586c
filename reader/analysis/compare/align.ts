/** Places in the two lists. One that stands alone has no partner. */
export type Pairing = [a: number | undefined, b: number | undefined];

/** How far one side is searched for a key that the other has too. The other side is searched to its end. */
const WINDOW = 64;
/** What a match costs more when the next keys do not bear it out. */
const UNCONFIRMED = 2;

/** Gives where a key next comes, at or after a place that never goes back. */
function finder(keys: string[]): (key: string | undefined, from: number) => number {
  const placesByKey = new Map<string | undefined, number[]>();
  for (let place = keys.length - 1; place >= 0; place--) {
    const places = placesByKey.get(keys[place]) ?? [];
    placesByKey.set(keys[place], places);
    places.push(place);
  }
  return (key, from) => {
    const places = placesByKey.get(key) ?? [];
    while ((places.at(-1) ?? from) < from) places.pop();
    return places.at(-1) ?? Number.POSITIVE_INFINITY;
  };
}

/**
 * Lines up two lists of keys. Where they part, it goes on from the nearest equal pair, and pairs what lies between as far as
 * `isAlike`. The shortest edit script would take quadratic time on runs that have little in common.
 */
export function align(a: string[], b: string[], isAlike: (a: number, b: number) => boolean): Pairing[] {
  const [inA, inB] = [finder(a), finder(b)];
  const pairings: Pairing[] = [];
  let [i, j] = [0, 0];

  function nearestMatch(): [number, number] {
    let best: [number, number] = [Math.min(i + 1, a.length), Math.min(j + 1, b.length)];
    let least = Number.POSITIVE_INFINITY;
    const consider = (x: number, y: number): void => {
      const cost = x - i + (y - j) + (a[x + 1] === b[y + 1] ? 0 : UNCONFIRMED);
      if (cost < least) [best, least] = [[x, y], cost];
    };
    for (let ahead = 0; ahead < Math.min(WINDOW, least); ahead++) {
      if (ahead > 0 && a[i + ahead] === b[j + ahead] && i + ahead <= a.length && j + ahead <= b.length)
        consider(i + ahead, j + ahead);
      consider(i + ahead, inB(a[i + ahead], j));
      consider(inA(b[j + ahead], i), j + ahead);
    }
    return best;
  }

  while (i < a.length || j < b.length) {
    if (a[i] === b[j]) {
      pairings.push([i++, j++]);
      continue;
    }
    const [endA, endB] = nearestMatch();
    while (i < endA || j < endB) {
      if (i < endA && j < endB && isAlike(i, j)) pairings.push([i++, j++]);
      else pairings.push(endA - i >= endB - j ? [i++, undefined] : [undefined, j++]);
    }
  }
  return pairings;
}

import { elementsOf } from "../../../protocol/snapshot.ts";
import { type MadeUp, shapeOf } from "./generated-values.ts";
import type { PlannedCall } from "./replay-plan.ts";
import { type PlannedRequest, writesIn } from "./requests.ts";

type Evidence = Pick<PlannedCall, "call" | "requests" | "typed">;

/** Whether a run made a value, which is `other` in the second run. */
export type IsMade = (value: MadeUp, other: string) => boolean;

const MAX_TYPED = 1000;

const stemOf = (word: string): string => word.toLowerCase().replace(/(?:ies|e?s|[ey])$/, "");

/** The origin is left out, since 127.0.0.1 has a 1. */
const hasValue = (url: string, value: string): boolean =>
  url
    .replace(/^\w+:\/\/[^/]*/, "")
    .split(/%[\da-f]{2}|[^\w-]/i)
    .some((word) => word === value || word.split(/[-_]/).includes(value));

const redirectedTo = ({ requests = [] }: Evidence, value: string): boolean =>
  requests.some(({ redirect = "", credit }) => credit !== "later" && hasValue(redirect, value)) &&
  // A value that the call set out with was only passed on.
  !hasValue(requests.find(({ redirect }) => redirect)?.url ?? "", value);

/** The writes that may have made something. */
const creationsOf = ({ requests }: Evidence): PlannedRequest[] =>
  writesIn(requests).filter(
    ({ method, status = 0, credit }) => method !== "DELETE" && status < 400 && credit !== "later",
  );

const hasWritten = (deed: Evidence): boolean => creationsOf(deed).some(({ credit }) => credit !== "none");

/** What a write's path ends in: `issue` and `new` for `/trail/issues/new`, and `review` alone for `/products/3/reviews`. */
function kindsWrittenBy({ url }: PlannedRequest): string[] {
  // It names an item that is there already.
  if (/[?&]id=/i.test(url)) return [];
  const path = shapeOf(URL.parse(url)?.pathname ?? "");
  return (path.slice(path.lastIndexOf("\0") + 1).match(/[a-z]+/gi) ?? []).slice(-2).map(stemOf);
}

/** Tells the ids and numbers that two runs made from those that were there before them, by the runs' requests. */
export class Provenance {
  /** With no requests on record in either run, a value's form is all there is to go by. */
  #hasRequests: boolean;
  #hasWritten = false;
  readonly #kindsWritten = new Set<string>();
  readonly #textsWritten = new Set<string>();

  constructor(hasRequests = false) {
    this.#hasRequests = hasRequests;
  }

  /** Takes in a call of both runs, any number of times. Gives the test for values that first come in its tab events. */
  witness(...deeds: [Evidence, Evidence]): IsMade {
    const [recorded] = deeds;
    const wrote = deeds.some(hasWritten);
    this.#hasRequests ||= deeds.some(({ requests }) => requests);
    this.#hasWritten ||= wrote;
    for (const kind of deeds.flatMap(creationsOf).flatMap(kindsWrittenBy)) this.#kindsWritten.add(kind);
    const names = elementsOf(recorded.call.meta).flatMap(({ name, near }) => [name ?? "", near ?? ""]);
    const isOnOwnItem = [...this.#textsWritten].some((text) => names.some((name) => name.includes(text)));
    if (wrote && this.#textsWritten.size < MAX_TYPED)
      for (const text of recorded.typed ?? []) this.#textsWritten.add(text);
    return ({ value }, other) =>
      wrote ||
      isOnOwnItem ||
      deeds.every((deed, side) => !deed.requests || redirectedTo(deed, side === 0 ? value : other));
  }

  /** Whether a write so far may have made a value that stands in `text`. In a URL, the word before it says what it is. */
  isWritten({ value, lead }: MadeUp, text: string): boolean {
    if (!this.#hasRequests) return true;
    const before = lead || text.slice(0, Math.max(text.indexOf(value), 0)).slice(-100);
    const [, kind] = /([a-z]+?)(?:[/_-]|\?id=|_?id=|=)$/i.exec(before) ?? [];
    return kind === undefined ? this.#hasWritten && !/[/=]$/.test(before) : this.#kindsWritten.has(stemOf(kind));
  }
}

import { isList, type Loose } from "../../../common/json.ts";
import type { CreditFields } from "../../../protocol/request-line-schema.ts";
import { duringOf, type TabLine } from "../../log/line-types-and-guards.ts";

/**
 * What the log credits something to. `command` means a command outside any call. With `or_page` the page's own work is a
 * candidate too. `during` is context, not a cause.
 */
export type Cause = { or_page?: true } & (
  | { by: "call"; call: number; words?: string }
  | { by: "shared"; calls: number[] }
  | { by: "command"; entry: number }
  | { by: "harness" }
  | { by: "page"; during: number[] }
);

/** What has `or_page` counts there and nowhere else. */
export type CauseCounts = Record<Cause["by"] | "orPage", number>;

export const noCauses = (): CauseCounts => ({ call: 0, orPage: 0, shared: 0, command: 0, harness: 0, page: 0 });

export const countedAs = (cause: Cause): keyof CauseCounts => (cause.or_page ? "orPage" : cause.by);

export function causeOf({ for: credit, entry, during, or_page }: Loose<CreditFields>): Cause {
  const doubt = or_page === true && { or_page };
  if (typeof credit === "number") return { by: "call", call: credit, ...doubt };
  if (Array.isArray(credit)) return { by: "shared", calls: credit.filter(Number.isSafeInteger), ...doubt };
  return typeof entry === "number"
    ? { by: "command", entry, ...doubt }
    : { by: "page", during: isList(during) ? during.filter(Number.isSafeInteger) : [] };
}

export function causeOfEvent({ tab }: TabLine): Cause {
  if (tab.by === "agentenv") return { by: "harness" };
  return tab.by === "page" ? { by: "page", during: duringOf(tab) } : causeOf(tab);
}

import type { Cause } from "./cause.ts";
import { groupBy, type Placed } from "./bounded-lists.ts";
import type { RequestNote } from "./entry-notes.ts";

/** The state-changing requests of one method to one path. */
export interface Endpoint {
  method: string;
  /** Without its query. */
  url: string;
  count: number;
  /** Each status once; `null` stands for no answer. */
  statuses: (number | null)[];
  /** Each cause once, the page last, with how many of the requests were its. */
  senders: { cause: Cause; count: number }[];
  moreSenders: number;
}

const MAX_SENDERS = 20;

export function endpointsOf(requests: readonly Placed<RequestNote>[]): Endpoint[] {
  const selected = requests.filter(({ isSelected }) => isSelected);
  return Array.from(groupBy(selected, ({ method, url }) => `${method} ${url}`).values(), (group) => {
    const [{ method, url }] = group;
    const senders = Array.from(groupBy(group, ({ cause }) => JSON.stringify(cause)).values(), (same) => ({
      cause: same[0].cause,
      count: same.length,
    })).sort((a, b) => Number(a.cause.by === "page") - Number(b.cause.by === "page"));
    return {
      method,
      url,
      count: group.length,
      statuses: [...new Set(group.map(({ status }) => status))],
      senders: senders.slice(0, MAX_SENDERS),
      moreSenders: Math.max(0, senders.length - MAX_SENDERS),
    };
  });
}

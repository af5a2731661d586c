import { isList } from "../../../common/json.ts";
import type { Credit } from "../../../protocol/lines.ts";
import { duringOf, type TabLine } from "../../log/model.ts";

/** What the log credits something to. `command` means a command outside any call. `during` is context, not a cause. */
export type Cause =
  | { by: "call"; call: number; words?: string }
  | { by: "shared"; calls: number[] }
  | { by: "command"; entry: number }
  | { by: "harness" }
  | { by: "page"; during: number[] };

export type CauseCounts = Record<Cause["by"], number>;

export const noCauses = (): CauseCounts => ({ call: 0, shared: 0, command: 0, harness: 0, page: 0 });

export function causeOf(credit: Credit | undefined, entry: number | undefined, during?: unknown): Cause {
  if (typeof credit === "number") return { by: "call", call: credit };
  if (Array.isArray(credit)) return { by: "shared", calls: credit.filter(Number.isSafeInteger) };
  return typeof entry === "number"
    ? { by: "command", entry }
    : { by: "page", during: isList(during) ? (during.filter(Number.isSafeInteger) as number[]) : [] };
}

export function causeOfEvent({ tab }: TabLine): Cause {
  if (tab.by === "agentenv") return { by: "harness" };
  return tab.by === "page" ? { by: "page", during: duringOf(tab) } : causeOf(tab.for, tab.entry);
}

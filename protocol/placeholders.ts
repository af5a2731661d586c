// The log writes `{length}` for withheld text and `{cut, length}` for long text, and an agent's arguments may look alike.
import { isList, isObject } from "../common/json.ts";
import type { Line } from "./log-line-schemas.ts";

export interface Placeholder {
  length: number;
  cut?: unknown;
}

/** Other writers add `redacted` and `sha256`. */
const KEYS = /^(cut,)?length(,redacted)?(,sha256)?$/;

/** A copy of the object keeps this mark, and its JSON does not show it. */
const OWN = Symbol("the agent's own");

export function looksLikePlaceholder(value: unknown): value is Placeholder {
  return isObject(value) && typeof value.length === "number" && KEYS.test(Object.keys(value).sort().join());
}

/** What stands in the log for a string that was withheld, or cut to its beginning. */
export function isPlaceholder(value: unknown): value is Placeholder {
  return looksLikePlaceholder(value) && !(OWN in value);
}

/** Marks the arguments that a call's `own_lengths` names, so that `isPlaceholder` knows them wherever they go. */
export function markOwnLengths({ action }: Line): void {
  if (action?.via !== "mcp" || !isList(action.own_lengths)) return;
  const child = (value: unknown, key: unknown): unknown =>
    (isObject(value) || isList(value)) && typeof key === "string" ? Reflect.get(value, key) : undefined;
  for (const path of action.own_lengths.filter(isList)) {
    const value = path.reduce(child, action.args);
    if (looksLikePlaceholder(value)) Object.assign(value, { [OWN]: true });
  }
}

import { UsageError } from "../../common/errors.ts";
import { isObject, mapStrings, parseJson } from "../../common/json.ts";
import { MAX_STATE_MIB, readTextFile } from "../../common/text-file.ts";
import type { Seed } from "../../protocol/browser-state-schemas.ts";
import type { PlannedCall } from "../../reader/analysis/compare/replay-plan.ts";
import { rebaser } from "../../reader/analysis/compare/url-rebasing.ts";

/** What the browser holds before the first call: the file's state, and unless that has tabs, the harness's from the log. */
export function startingState(
  file: string | undefined,
  [first]: PlannedCall[],
  originsByOld: ReadonlyMap<string, string>,
): Seed | undefined {
  const given = file === undefined ? {} : parseJson(readTextFile(file, "the state", MAX_STATE_MIB));
  if (
    !isObject(given) ||
    (file !== undefined && !/^(cookies|origins|local_storage|tabs|contexts)$/m.test(Object.keys(given).join("\n")))
  )
    throw new UsageError(`${file} is neither a browser-state.json nor a Playwright storage state`);
  const tabs = first?.startUrls?.map((url) => ({ url })) ?? [];
  const state = { ...(tabs.length > 0 && { tabs }), ...given };
  const rebase = rebaser(originsByOld);
  const hostsByOld = new Map([...originsByOld].map(([from, to]) => [new URL(from).hostname, new URL(to).hostname]));
  const moved = (text: string, key: string): string =>
    key === "domain" ? (hostsByOld.get(text.replace(/^\./, "")) ?? text) : key === "value" ? text : rebase(text);
  return Object.keys(state).length > 0 ? (mapStrings(state, moved) as Seed) : undefined;
}

import { expect, test } from "vitest";
import { judge } from "./judge.ts";
import { loads, moves } from "./steps.ts";

const TASK = {
  url: "http://app",
  steps: [
    { name: "first", causes: [loads("/a")], page: [moves("/a", [0, 2])] },
    { name: "second", causes: [moves("/b")] },
  ],
};
const TRACE = { tools: ["click", "snapshot", "click"], places: [0, 2] };
const CALLS = TRACE.tools.map((tool, at) => ({ tool, seq: 10 * (at + 1) }));

const event =
  (within_document) =>
  (seq, path, credit = undefined) => ({
    seq,
    event: "navigated",
    url: `http://app${path}`,
    within_document,
    ...(credit ? { by: "command", for: credit } : { by: "page" }),
  });
const [load, move] = [event(false), event(true)];
const [A, B] = [load(11, "/a", 10), move(31, "/b", 30)];

test.each([
  ["all is credited", [load(1, "/before"), A, B], "credited credited"],
  ["an event comes after the next call began", [load(31, "/a", 10), move(32, "/b", 30)], "credited credited"],
  ["a caused event is the page's", [load(11, "/a"), B], "missed credited"],
  ["a caused event is absent", [B], "credited missed"],
  ["another call has the credit", [load(21, "/a", 20), B], "false credited"],
  ["the credit is shared", [load(21, "/a", [10, 20]), B], "false credited"],
  ["the page's own event is credited", [A, move(12, "/a", 10), B], "credited false credited"],
  ["an event is on no list", [A, B, load(32, "/c", 30), load(33, "/c")], "credited credited false unlisted"],
  [
    "an event comes too often",
    [A, ...[12, 13, 14].map((seq) => move(seq, "/a")), B],
    "credited page page unlisted credited",
  ],
])("the judge, when %s", (_, tabs, verdicts) => {
  expect(judge(TASK, TRACE, { calls: CALLS, tabs }).map(({ judged }) => judged)).toEqual(verdicts.split(" "));
});

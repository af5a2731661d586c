// An agent's arguments may look like what the log writes in place of withheld or cut text.
import { expect, test } from "vitest";
import { filledInput } from "../../reader/analysis/compare/replay-plan.ts";
import { diffRuns, planReplay, summarize } from "../../reader/index.ts";
import { ViewerModelBuilder } from "../../reader/viewer/page/viewer-model.ts";
import { isPlaceholder, showText } from "../../reader/log/line-types-and-guards.ts";
import { ledger, newTab } from "../support/ledger.ts";
import { chained, logFile } from "../support/logs.ts";

/** The lines of calls with these arguments, as the relay writes them. */
async function recorded(...argsOfCalls) {
  const book = ledger();
  for (const args of argsOfCalls) await book.end(book.begin({ tool: "resize_box", args }));
  return book.written;
}
const logOf = async (...argsOfCalls) => logFile(chained(await recorded(...argsOfCalls)));

test.each([
  ["a length and a width", (length) => ({ length, width: 20 })],
  ["a length alone", (length) => ({ length })],
  ["a nested length", (length) => ({ box: { length }, rods: [{ length: 1 }, { length }] })],
  ["a cut and a length", (length) => ({ hair: { cut: "bob", length } })],
])("%s is the agent's own, to the writer and to each reader", async (_name, argsWith) => {
  const args = argsWith(30);
  const [{ action }] = await recorded(args);
  expect([action.args, action.withheld]).toEqual([args, undefined]);

  const log = await logOf(args, args);
  const [planned] = await planReplay(log);
  expect([planned.needs, JSON.stringify(filledInput(planned, () => "asked"))]).toEqual([[], JSON.stringify(args)]);
  expect(showText(planned.call.args)).toBe(JSON.stringify(args));
  expect(JSON.stringify((await summarize(log)).repeats)).toContain('"count":2');
  const isSameAs = async (other) => diffRuns(await planReplay(log), await planReplay(await logOf(args, other))).same;
  expect([await isSameAs(args), await isSameAs(argsWith(31))]).toEqual([true, false]);

  const page = new ViewerModelBuilder(false);
  page.add({ lines: await recorded(args), state: "still" });
  const shown = page.build().calls[0].line.action.args;
  expect([shown, shown.box, shown.hair].filter(isPlaceholder)).toEqual([]);
});

test("withheld text beside an agent's own length is still withheld, and alone is asked for", async () => {
  const book = ledger();
  const entry = book.begin({ tool: "order", args: { rod: { length: 7 }, text: "hunter2" } });
  await book.command("Input.insertText", { tab: newTab("A"), params: { text: "hunter2" }, verdict: "secret" });
  expect(await book.end(entry)).toMatchObject({
    args: { rod: { length: 7 }, text: { length: 7 } },
    withheld: { args: "secret_field" },
  });
  const [{ needs }] = await planReplay(logFile(chained(book.written)));
  expect(needs.map(({ path }) => path)).toEqual(["text"]);
});

test("another writer's stand-ins, which have a hash, are known as such", () => {
  const standIns = [
    { cut: "a", length: 3000, sha256: "00" },
    { redacted: true, length: 9, sha256: "00" },
  ];
  expect([standIns.map(isPlaceholder), standIns.map(showText)]).toEqual([
    [true, true],
    ["a…", "(9 characters withheld)"],
  ]);
});

import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { startShop } from "../../dist/cli/demo/shop.js";
import { PASSWORD, recordShop, replayOnShop } from "../support/demo-run.ts";
import { call, chained, logFile } from "../support/logs.ts";
import { runCli } from "../support/service.ts";
import { runOnTerminal } from "../support/terminal.ts";
import { byKind, everyByte, fileLines, tempFolder } from "../support/util.ts";

const ORDER = { item: "Compass", address: "12 Ridge Road" };
let demo;
const entryOf = (element) => demo.calls.find(({ args }) => args?.element === element).seq;
beforeAll(async () => {
  demo = await recordShop();
});

test.each([
  ["the same shop", {}],
  ["a shop with other classes and another order", { redesigned: true }],
])("the demo replays on %s, login included, into a log with no password", async (_name, options) => {
  const { code, stdout, stderr, orders, logDir } = await replayOnShop(demo, options);
  expect([code, stdout, orders]).toEqual([0, "OK: 10 calls replayed with no divergence\n", [ORDER]]);
  expect(stderr).toMatch(/\[4\/10\] #\d+ Type into Password \(browser_type\): same/);
  // Where the recorded agent paused, as it does on a busy machine, replay takes a snapshot of its own.
  const replayed = byKind(fileLines(logDir)).calls.filter(({ call }) => !call.startsWith("replay-look-up-"));
  expect(replayed.map(({ call }) => call)).toEqual(demo.calls.map(({ seq }) => `replay-${seq}`));
  expect(everyByte(logDir) + stderr).not.toContain(PASSWORD);
});

test("a changed destination is reported at its call, with both sides, and nothing after it runs", async () => {
  const { code, stdout, orders } = await replayOnShop(demo, { cartPath: "/basket" });
  expect([code, orders]).toEqual([1, []]);
  expect(stdout).toMatch(
    new RegExp(`^DIVERGED at #${entryOf("Add Compass")} \\(browser_click\\).*recorded.*/cart.*replayed.*/basket`, "s"),
  );
});

test("an element that is gone is reported by role and name", async () => {
  const lines = fileLines(demo.logDir).map((line) =>
    JSON.stringify(line).replace('"name":"Add Compass"', '"name":"Add Tent"'),
  );
  const { code, stdout } = await replayOnShop({ ...demo, logDir: logFile(lines) }, {}, ["--json"]);
  expect([code, JSON.parse(stdout).divergence]).toMatchObject([
    1,
    { entry: entryOf("Add Compass"), difference: "element", replayed: { error: 'the page has no button "Add Tent"' } },
  ]);
});

test("calls that named elements by class and place are replayed after both have changed", async () => {
  const recording = await recordShop(async (agent, url) => {
    await agent.call("browser_navigate", { url: `${url}/login` });
    await agent.call("browser_type", { target: ".card label:nth-child(1) input", text: "ada@example.test" });
    await agent.call("browser_type", { target: ".card label:nth-child(2) input", text: PASSWORD, submit: true });
    await agent.call("browser_click", { target: ".card:nth-child(1) button" });
    await agent.call("browser_click", { target: ".card button" });
    await agent.call("browser_handle_dialog", { accept: true });
  });
  expect(await replayOnShop(recording, { redesigned: true })).toMatchObject({
    code: 0,
    orders: [{ item: "Trail map" }],
  });
});

test("it says up front which arguments it needs, and starts nothing", async () => {
  const path = logFile(
    chained([
      call(1, { tool: "browser_navigate", args: { url: "http://127.0.0.1:1/?token=<redacted>" } }),
      call(2, {
        tool: "browser_fill_form",
        args: { fields: [{ value: { length: 3 } }, { value: { cut: "abc", length: 99999 } }] },
      }),
    ]),
  );
  const { code, stderr } = await runCli(["replay", path, "--chromium", "/no/such/browser"]);
  expect(code).toBe(2);
  expect(stderr.match(/TABTRAIL_TEXT_.*/g)).toEqual([
    "TABTRAIL_TEXT_1  #1 browser_navigate url (redacted: http://127.0.0.1:1/?token=<redacted>)",
    "TABTRAIL_TEXT_2_1  #2 browser_fill_form fields[0].value (3 characters withheld)",
    "TABTRAIL_TEXT_2_2  #2 browser_fill_form fields[1].value (cut: abc…)",
  ]);
});

test("on a terminal it asks for withheld text, and does not show what is typed", async () => {
  const shop = await startShop();
  const replay = [
    "replay",
    demo.logDir,
    "--rebase",
    `${demo.origin}=${shop.url}`,
    "--log-dir",
    join(tempFolder(), "log"),
  ];
  const stdout = await runOnTerminal(replay, { prompt: "withheld): ", answer: PASSWORD });
  await shop.close();
  expect([shop.orders, stdout.includes("OK: 10 calls"), stdout.includes(PASSWORD)]).toEqual([[ORDER], true, false]);
});

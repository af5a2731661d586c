import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { verifyLog } from "../../dist/reader/index.js";
import { RelayRuntime } from "../../dist/relay/runtime/runtime.js";
import { startRelay } from "../../dist/relay/index.js";
import { fileLines, tempFolder, until } from "../support/util.ts";

const chromium = process.env.TABTRAIL_CHROMIUM;
const servers = () => process.report.getReport().libuv.filter(({ type, is_active }) => type === "tcp" && is_active);

test("an episode that has stopped can be made again: the log goes on, and nothing else does", async () => {
  const logDir = join(tempFolder(), "log");
  const found = [];
  for (const name of ["first", "second"]) {
    const runtime = await RelayRuntime.open({ logDir, chromium });
    await runtime.start();
    const user = runtime.users.register(name);
    await runtime.clients.runOne(user, "Target.createTarget", { url: "about:blank" });
    found.push([runtime.users.byName("first")?.name, (await runtime.browser.running()).tabs.all().length]);
    await runtime.stop();
  }
  expect(found).toEqual([
    ["first", 2],
    [undefined, 2],
  ]);
  expect(fileLines(logDir).filter(({ start, stop }) => start ?? stop)).toHaveLength(4);
  expect(await verifyLog(logDir)).toMatchObject({ ok: true, notes: [] });
});

test.each([
  ["no browser", { chromium: "/no/such/chromium" }, "Chromium not found"],
  ["a log folder that is a file", { chromium, file: "log" }, "cannot write to the log folder"],
  ["a browser that exits", { chromium: "false" }, "Chromium did not start"],
])("a start that fails on %s leaves no proxy listening for the policy's hosts", async (_what, given, message) => {
  const folder = tempFolder();
  if (given.file) writeFileSync(join(folder, given.file), "");
  const before = servers().length;
  const options = { logDir: join(folder, "log"), hosts: ["shop.test"], chromium: given.chromium };
  await expect(startRelay(options)).rejects.toThrow(message);
  await until(() => servers().length === before, "the proxy to close", 3000);
});

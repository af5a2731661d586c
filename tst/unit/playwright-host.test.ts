import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "../support/util.ts";

const fromMcp = createRequire(createRequire(import.meta.url).resolve("@playwright/mcp/package.json"));
const HOST = "dist/drivers/playwright/host.js";
const BUNDLE = readFileSync(fromMcp.resolve("playwright-core/lib/coreBundle"), "utf8");

/** Starts the host beside a stand-in for Playwright MCP whose bundle has this text. */
function startWith(bundle) {
  const folder = tempFolder();
  const files = {
    "@playwright/mcp/package.json": "{}",
    ...(bundle && { "playwright-core/lib/coreBundle.js": bundle }),
  };
  for (const [name, text] of Object.entries(files)) {
    const path = join(folder, "node_modules", name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
  for (const part of ["dist/drivers", "dist/common", "dist/protocol", "package.json"])
    cpSync(part, join(folder, part), { recursive: true });
  symlinkSync(resolve("node_modules/typebox"), join(folder, "node_modules/typebox"));
  return spawnSync(process.execPath, [join(folder, HOST)], { encoding: "utf8" });
}

test.each([
  "_launchProcess",
  "connectToTransport",
  "currentTab",
  "page.$",
  "normalize",
  "PING_TIMEOUT_MS",
  "resolveCLIConfigForMCP",
])("the host names %s when it is gone, and does not start", (name) => {
  const { status, stdout, stderr } = startWith(BUNDLE.replaceAll(name, "renamed"));
  expect([status, stdout]).toEqual([1, ""]);
  expect(/Error: install the @playwright\/mcp version.*/.exec(stderr)?.[0]).toContain(name);
});

test("the host does not start without Playwright's bundle", () => {
  expect(startWith(undefined)).toMatchObject({ status: 1, stderr: expect.stringContaining("coreBundle") });
});

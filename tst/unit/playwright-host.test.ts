import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { tempFolder } from "../support/util.ts";

const fromMcp = createRequire(createRequire(import.meta.url).resolve("@playwright/mcp/package.json"));
const HOST = "dist/drivers/backend/playwright-host.js";
const BUNDLE = readFileSync(fromMcp.resolve("playwright-core/lib/coreBundle"), "utf8");

/** Starts the host beside a stand-in for Playwright MCP whose bundle has this text. */
function startWith(bundle) {
  const folder = tempFolder();
  const files = {
    "@playwright/mcp/package.json": "{}",
    "@playwright/mcp/cli.js": 'console.log("started")',
    ...(bundle && { "playwright-core/lib/coreBundle.js": bundle }),
  };
  for (const [name, text] of Object.entries(files)) {
    const path = join(folder, "node_modules", name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
  for (const part of ["dist/drivers/backend", "dist/common", "package.json"])
    cpSync(part, join(folder, part), { recursive: true });
  return spawnSync(process.execPath, [join(folder, HOST)], { encoding: "utf8" });
}

test("the host starts the pinned Playwright MCP", () => {
  const started = spawnSync(process.execPath, [HOST, "--version"], { encoding: "utf8" });
  expect(started).toMatchObject({ status: 0, stdout: expect.stringMatching(/^Version \d/) });
});

test.each([
  "connectOverCDP",
  "tabSymbol",
  "currentTab",
  "page.$",
  "normalize",
  "PING_TIMEOUT_MS",
  "resolveCLIConfigForMCP",
])("the host names %s when it is gone, and does not start", (name) => {
  const { status, stdout, stderr } = startWith(BUNDLE.replaceAll(name, "renamed"));
  expect([status, stdout]).toEqual([1, ""]);
  expect(stderr).toMatch(/^Error: install the @playwright\/mcp version/);
  expect(stderr).toContain(name);
});

test("the host does not start without Playwright's bundle", () => {
  expect(startWith(undefined)).toMatchObject({ status: 1, stderr: expect.stringContaining("coreBundle") });
});

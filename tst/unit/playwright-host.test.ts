import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { runInThisContext } from "node:vm";
import { expect, test } from "vitest";
import { withOptionsApart } from "../../drivers/playwright/injected-script-patch.ts";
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
  "_initializePreview",
  "InjectedScript",
  "StdioServerTransport",
  "resolveCLIConfigForMCP",
])("the host names %s when it is gone, and does not start", (name) => {
  const { status, stdout, stderr } = startWith(BUNDLE.replaceAll(name, "renamed"));
  expect([status, stdout]).toEqual([1, ""]);
  expect(/Error: install the @playwright\/mcp version.*/.exec(stderr)?.[0]).toContain(name);
});

test("the host does not start without Playwright's bundle", () => {
  expect(startWith(undefined)).toMatchObject({ status: 1, stderr: expect.stringContaining("coreBundle") });
});

const construction = (options) => `return new (module.exports.InjectedScript())(globalThis, ${options});`;
const script = (options) => `
  (() => {
  const module = { exports: { InjectedScript: () => class { constructor(_, given) { this.given = given } } } };
  ${construction(options)}
  })();
`;
const evaluate = (params) => ({ id: 4, sessionId: "S", method: "Runtime.evaluate", params });

test("Playwright's script has one text for all options, and gives what it gave", () => {
  const [first, second] = ['{"frameSeq":1}', '{"frameSeq":2,"name":"); })();"}'].map((options) =>
    withOptionsApart(evaluate({ expression: script(options), contextId: 3 })),
  );
  expect(second).toMatchObject({ id: 4, sessionId: "S", method: "Runtime.callFunctionOn" });
  expect(second.params).toMatchObject({ executionContextId: 3, functionDeclaration: first.params.functionDeclaration });
  const made = runInThisContext(second.params.functionDeclaration)(second.params.arguments[0].value);
  expect(made.given).toEqual({ frameSeq: 2, name: "); })();" });
});

test.each([
  ["another script", evaluate({ expression: "(() => { return 1 })();", contextId: 3 })],
  ["a script for no context", evaluate({ expression: script("{}") })],
  ["a script whose options are code", evaluate({ expression: script("options()"), contextId: 3 })],
  ["a script with another start", evaluate({ expression: `first();${script("{}")}`, contextId: 3 })],
  ["another method", { method: "Runtime.compileScript", params: { expression: script("{}"), contextId: 3 } }],
  ["a command with no parameters", { method: "Page.enable" }],
])("%s goes as it is", (_what, command) => {
  expect(withOptionsApart(command)).toBe(command);
});

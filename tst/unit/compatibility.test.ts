import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Settings } from "../../cli/settings/flags.ts";
import { runCli } from "../support/service.ts";
import { filesUnder, tempFolder } from "../support/util.ts";

test.each([
  ["MCP_PORT", "port"],
  ["MCP_HOST", "host"],
  ["ENVIRONMENT_NAME", "name"],
  ["AGENTENV_CONTROL_TOKEN", "controlToken"],
])("%s still sets its flag", (variable, flag) => {
  expect(new Settings({}, { [variable]: "given" }).text(flag)).toBe("given");
});

describe("a log that commit c99f65b wrote with --full and two episodes", () => {
  const LOG = "tst/fixtures/logs/full-episodes";
  async function printed(...words) {
    const { code, stdout, stderr } = await runCli(words);
    expect([code, stderr]).toEqual([0, ""]);
    return stdout;
  }
  async function written(...words) {
    const out = join(tempFolder(), "out");
    expect(await runCli([...words, "--out", out])).toMatchObject({ code: 0 });
    return readFileSync(out, "utf8");
  }

  test("verifies against the head that its run printed", async () => {
    const head = "2609cf7e3db33806d60120bd9cfd678b713712544007a137df9fae14273810e7";
    expect(await printed("verify", LOG, "--head", head)).toContain(head);
  });

  test("prints whole, and one episode at a time", async () => {
    expect(await printed("log", LOG)).toMatch(/Click Cart.*episode 2 begins.*Go to \S+\/cart.*Stopped/s);
    expect((await printed("log", LOG, "--episode", "2")).match(/browser_\w+/g)).toEqual(["browser_navigate"]);
  });

  test("gives a report with its pictures, results, bodies and console", async () => {
    const pictures = filesUnder(join(LOG, "frames")).filter((path) => path.endsWith(".jpg"));
    const parts = ["Page Title: Cart", "/title>Your cart is empty", '"text":"ready"', '"kind":"click"'];
    const html = await written("report", LOG);
    const wanted = [...parts, ...pictures.map((path) => readFileSync(path, "base64"))];
    expect(wanted.filter((part) => !html.includes(part))).toEqual([]);
  });

  test.each([
    ["har", "Your cart is empty"],
    ["otlp", "browser_click"],
    ["atif", "Page Title: Cart"],
    ["playwright", ".click()"],
  ])("exports as %s", async (format, text) => {
    expect(await written("export", LOG, "--format", format, "--episode", "1")).toContain(text);
  });

  test("answers a query", async () => {
    const sql = "select episode, count(*)::int as calls from calls group by 1 order by 1";
    expect(JSON.parse(await printed("query", sql, LOG, "--format", "json"))).toEqual([
      { episode: 1, calls: 3 },
      { episode: 2, calls: 1 },
    ]);
  });
});

import { expect, test } from "vitest";
import { call, chained, logFile } from "../support/logs.ts";
import { MODERN_META, runCli, serve } from "../support/service.ts";

/** Each call's span by its entry: its name, its kind, and what it says of MCP. */
async function callSpans(log) {
  const { stdout } = await runCli(["export", log, "--format", "otlp", "--out", "-"]);
  return JSON.parse(stdout)
    .resourceSpans[0].scopeSpans[0].spans.map(({ name, kind, attributes }) => ({
      name,
      kind,
      ...Object.fromEntries(attributes.map(({ key, value }) => [key, value.stringValue])),
    }))
    .filter((span) => "gen_ai.tool.name" in span)
    .map((span) => [span.name, span.kind, span["mcp.method.name"], span["jsonrpc.request.id"]]);
}

const [INTERNAL, SERVER] = [1, 2];

test("OTLP labels as MCP the calls that came by MCP, each with its request's id", async () => {
  const service = await serve();
  for (const id of [41, "abc"]) {
    const params = { name: "browser_snapshot", arguments: {}, _meta: MODERN_META };
    const answer = await fetch(`${service.url}/mcp`, {
      method: "POST",
      headers: {
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": "tools/call",
        "mcp-name": "browser_snapshot",
      },
      body: JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params }),
    });
    expect(await answer.text()).toContain("about:blank");
  }
  await service.cdp();
  await service.inCall({ tool: "own_step" }, async () => {});
  await service.relay.op("page/state", {}, { tool: "computer", call: "p1", args: {} });
  await service.stop();
  expect(await callSpans(service.logDir)).toEqual([
    ["tools/call browser_snapshot", SERVER, "tools/call", "41"],
    ["tools/call browser_snapshot", SERVER, "tools/call", "abc"],
    ["execute_tool own_step", INTERNAL, undefined, undefined],
    ["execute_tool computer", INTERNAL, undefined, undefined],
  ]);
});

test("in a log with no request ids, the page driver's calls are MCP and a take-over is not", async () => {
  const calls = [
    call(1, { user: "playwright-mcp" }),
    call(2, { user: "playwright-mcp:buyer" }),
    call(3, { tool: "take_over", human: true }),
  ];
  expect(await callSpans(logFile(chained(calls)))).toEqual([
    ["tools/call browser_click", SERVER, "tools/call", undefined],
    ["tools/call browser_click", SERVER, "tools/call", undefined],
    ["execute_tool take_over", INTERNAL, undefined, undefined],
  ]);
});

import { resolve } from "node:path";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { CLI, mcpAgent, serve } from "../support/service.ts";
import { byKind, fileLines, tempFolder, until } from "../support/util.ts";

const SERVER = ["--", process.execPath, resolve("tst/support/wrapped-server.mjs")];
const capabilities = { roots: {}, elicitation: { form: {} }, sampling: {} };
const SAMPLED = { role: "assistant", model: "m", content: { type: "text", text: "sampled" } };

async function overHttp(modern) {
  const service = await serve(SERVER);
  return { ...service, agent: await service.agent({ modern, capabilities }) };
}

async function onStdio(modern) {
  const logDir = tempFolder();
  const args = [CLI, "mcp", "--log-dir", logDir, ...SERVER];
  const transport = new StdioClientTransport({ command: process.execPath, args, stderr: "ignore" });
  const agent = await mcpAgent(transport, { modern, capabilities });
  return { agent, logDir, stop: agent.close };
}

describe.each([
  ["stdio, 2025", onStdio, false],
  ["stdio, 2026", onStdio, true],
  ["HTTP, 2025", overHttp, false],
  ["HTTP, 2026", overHttp, true],
])("a wrapped server's messages pass through on %s", (_name, start, modern) => {
  let running;
  let agent;
  let client;
  beforeAll(async () => {
    running = await start(modern);
    ({ agent } = running);
    ({ client } = agent);
    client.setRequestHandler("roots/list", () => ({ roots: [{ uri: "file:///project" }] }));
    client.setRequestHandler("elicitation/create", ({ params }) => ({
      action: "accept",
      content: { to: params.message },
    }));
    client.setRequestHandler("sampling/createMessage", () => SAMPLED);
  });
  afterAll(() => running.stop());
  const value = async (...call) => JSON.parse(await agent.call(...call));

  test("instructions, resources, prompts and completions", async () => {
    expect(client.getInstructions()).toBe("Be brief.");
    expect((await client.listResources()).resources).toEqual([{ uri: "note:1", name: "note" }]);
    expect((await client.readResource({ uri: "note:1" })).contents).toEqual([{ uri: "note:1", text: "noted" }]);
    expect((await client.listPrompts()).prompts).toEqual([{ name: "greet" }]);
    expect((await client.getPrompt({ name: "greet", arguments: { who: "ada" } })).messages[0].content.text).toBe("ada");
    const completing = { ref: { type: "ref/prompt", name: "greet" }, argument: { name: "who", value: "a" } };
    expect((await client.complete(completing)).completion.values).toEqual(["ada"]);
  });

  test("progress, logging, _meta and structured content", async () => {
    const heard = [];
    client.setNotificationHandler("notifications/message", ({ params }) => void heard.push(params));
    if (!modern) await client.setLoggingLevel("info");
    const meta = { "example/tag": "t1", ...(modern && { "io.modelcontextprotocol/logLevel": "info" }) };
    const result = await agent.attempt("work", {}, { meta, onprogress: (progress) => heard.push(progress) });
    expect(result).toMatchObject({ text: '"t1"', structuredContent: { done: true }, _meta: { "example/cost": 3 } });
    expect(heard).toEqual([
      { progress: 1, total: 2 },
      { level: "error", logger: "fixture", data: "half way" },
    ]);
    expect((await value("state")).level).toBe(modern ? undefined : "info");
  });

  test.each([
    ["roots/list", {}, { roots: [{ uri: "file:///project" }] }],
    [
      "elicitation/create",
      { message: "Where?", requestedSchema: { type: "object", properties: { to: { type: "string" } } } },
      { action: "accept", content: { to: "Where?" } },
    ],
    ["sampling/createMessage", { messages: [], maxTokens: 5 }, SAMPLED],
  ])("%s", async (method, params, answer) => expect(await value("ask", { method, params })).toEqual(answer));

  test("a JSON-RPC error stays one, and the call is logged as failed", async () => {
    const error = { code: -32602, message: expect.stringContaining("no such thing"), data: { hint: 1 } };
    await expect(agent.attempt("fail")).rejects.toMatchObject(error);
    await expect(client.readResource({ uri: "note:2" })).rejects.toMatchObject(error);
    const logged = await until(() => byKind(fileLines(running.logDir)).calls.find(({ tool }) => tool === "fail"));
    expect(logged.ok).toBe(false);
  });

  test("a cancel", async () => {
    const hanging = new AbortController();
    const options = { signal: hanging.signal, onprogress: () => hanging.abort() };
    await expect(agent.attempt("hang", {}, options)).rejects.toThrow(/abort/i);
    // Over HTTP the next call takes another connection, and may overtake the cancel.
    expect(await until(async () => (await value("state")).cancelled)).toBe(1);
  });
});

// An MCP server that uses everything a server can. It is written on the wire, so that no SDK tidies what it sends.
import { createInterface } from "node:readline";

const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const answersById = new Map();
const cancelled = [];
let level;

function ask(method, params) {
  const id = `ask-${Math.random()}`;
  send({ id, method, params });
  return new Promise((resolve) => answersById.set(id, resolve));
}
const text = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] });

const TOOLS = {
  work({ _meta: meta }) {
    send({ method: "notifications/progress", params: { progressToken: meta.progressToken, progress: 1, total: 2 } });
    send({ method: "notifications/message", params: { level: "error", logger: "fixture", data: "half way" } });
    const result = { ...text(meta["example/tag"]), structuredContent: { done: true }, _meta: { "example/cost": 3 } };
    return new Promise((resolve) => setTimeout(resolve, 100, result));
  },
  ask: async ({ arguments: { method, params } }) => text(await ask(method, params)),
  hang({ _meta: meta }) {
    send({ method: "notifications/progress", params: { progressToken: meta.progressToken, progress: 0 } });
    return new Promise(() => {});
  },
  state: () => text({ cancelled: cancelled.length, level }),
  fail: () => Promise.reject(Object.assign(new Error("no such thing"), { code: -32602, data: { hint: 1 } })),
};

const METHODS = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    serverInfo: { name: "fixture", version: "1" },
    instructions: "Be brief.",
    capabilities: { tools: {}, resources: {}, prompts: {}, logging: {}, completions: {} },
  }),
  "tools/list": () => ({ tools: Object.keys(TOOLS).map((name) => ({ name, inputSchema: { type: "object" } })) }),
  "tools/call": (params) => TOOLS[params.name](params),
  "resources/list": () => ({ resources: [{ uri: "note:1", name: "note" }] }),
  "resources/read": ({ uri }) => (uri === "note:1" ? { contents: [{ uri, text: "noted" }] } : TOOLS.fail()),
  "prompts/list": () => ({ prompts: [{ name: "greet" }] }),
  "prompts/get": ({ arguments: { who } }) => ({ messages: [{ role: "user", content: { type: "text", text: who } }] }),
  "completion/complete": () => ({ completion: { values: ["ada"] } }),
  "logging/setLevel"(params) {
    ({ level } = params);
    return {};
  },
};

createInterface(process.stdin).on("line", async (line) => {
  const { id, method, params, result, error } = JSON.parse(line);
  if (method === undefined) return answersById.get(id)(result ?? error);
  if (method === "notifications/cancelled") cancelled.push(params.requestId);
  if (id === undefined) return;
  try {
    send({ id, result: await METHODS[method](params) });
  } catch ({ code = -32601, message, data }) {
    send({ id, error: { code, message, data } });
  }
});

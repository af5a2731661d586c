import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { BrowserClient } from "../../dist/protocol/index.js";
import { connectCdp } from "./cdp.ts";
import { byKind, everyByte, fileLines, processesWith, stopAtTheEnd, tempFolder, until } from "./util.ts";

export const CLI = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
export const CONTROL_TOKEN = "control-token-of-the-tests";
/** What each request of the 2026 revision carries, for tests that write their own. */
export const MODERN_META = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientInfo": { name: "test", version: "1" },
  "io.modelcontextprotocol/clientCapabilities": { elicitation: {} },
};

export function spawnCli(args, { env = {}, cwd = undefined, wrapper = [] } = {}) {
  const [program, ...words] = [...wrapper, process.execPath, CLI, ...args];
  const child = spawn(program, words, { env: { ...process.env, ...env }, cwd });
  stopAtTheEnd(child);
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
  return { child, output, ended: once(child, "close").then(([code]) => ({ code, ...output })) };
}

export function runCli(args, options = {}) {
  const { child, ended } = spawnCli(args, options);
  child.stdin.on("error", () => {}).end(options.input);
  return ended;
}

/** An MCP client with a way to call a tool and read its text. */
export async function mcpAgent(transport, { modern = false, capabilities = {} } = {}) {
  const client = new Client(
    { name: "test-agent", version: "1" },
    { capabilities, ...(modern && { versionNegotiation: { mode: { pin: "2026-07-28" } } }) },
  );
  await client.connect(transport);
  const attempt = async (name, args = {}, { meta = undefined, ...options } = {}) => {
    const result = await client.callTool({ name, arguments: args, _meta: meta }, { timeout: 120_000, ...options });
    return { ...result, text: result.content.map((part) => part.text ?? "").join("\n") };
  };
  return {
    client,
    attempt,
    async call(name, args, options) {
      const { isError, text } = await attempt(name, args, options);
      if (isError) throw new Error(`${name}: ${text}`);
      return text;
    },
    close: () => client.close(),
  };
}

/** `tabtrail serve` as its own process, with a temporary folder of its own that marks everything it starts. */
export async function serve(
  args = [],
  { env = {}, logDir = join(tempFolder(), "log"), tmp = tempFolder(), wrapper = [] } = {},
) {
  const { child, output, ended } = spawnCli(["serve", "--port", "0", "--log-dir", logDir, ...args], {
    env: { AGENTENV_CONTROL_TOKEN: CONTROL_TOKEN, TMPDIR: tmp, ...env },
    wrapper,
  });
  const url = await until(
    () => {
      if (child.exitCode !== null) throw new Error(`serve exited: ${output.stderr}`);
      return /MCP: (\S+)\/mcp/.exec(output.stderr)?.[1];
    },
    "serve to start",
    90_000,
  );
  // While the browser is alive, so that any child that outlives it is found.
  processesWith(tmp);
  const relay = new BrowserClient({ url, token: CONTROL_TOKEN });
  const agents = [];

  const service = {
    url,
    logDir,
    tmp,
    child,
    output,
    ended,
    relay,
    cdp: async (user = "raw") => connectCdp((await relay.cdp({ user })).ws_url),
    async agent({ role = undefined, headers = {}, ...options } = {}) {
      const requestInit = { headers: { ...headers, ...(role && { "AgentEnv-Role": role }) } };
      agents.push(await mcpAgent(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit }), options));
      return agents.at(-1);
    },
    /** Runs `work` inside a call, and gives the call's entry. */
    async inCall({ mayFail = false, ...request }, work) {
      const entry = await relay.begin({ user: "raw", tool: "step", call: "id", ...request });
      const error = await work().then(
        () => undefined,
        (thrown) => thrown.message,
      );
      await relay.end({ entry, ok: error === undefined, error });
      if (error !== undefined && !mayFail) throw new Error(error);
      return entry;
    },
    /** What is in the log by now. Asking for the record has the relay write out what has ended. */
    async log() {
      if (child.exitCode === null && child.signalCode === null) await relay.record();
      return byKind(fileLines(logDir));
    },
    /** Text that is typed beside a password field waits for its form, or for the run to be taken. */
    endHolds: () => relay.get(),
    /** Waits for a record of one kind. */
    find: (kind, test) => until(async () => (await service.log())[kind].findLast(test), `${kind} ${String(test)}`),
    everythingWritten: () => everyByte(logDir) + output.stdout + output.stderr,
    processes: () => processesWith(tmp),
    async stop(signal = "SIGTERM") {
      child.kill(signal);
      const result = await ended;
      await Promise.all(agents.map((agent) => agent.close()));
      return result;
    },
  };
  return service;
}

// The entry point of the Playwright MCP child. It answers each `HostQuestion` on stdin until it reads a `HostStart`, and
// then serves Playwright MCP's tools over HTTP to the driver alone, until stdin closes.
import { AsyncLocalStorage } from "node:async_hooks";
import { timingSafeEqual } from "node:crypto";
import { type IncomingHttpHeaders, type IncomingMessage, Server, type ServerResponse } from "node:http";
import { createInterface } from "node:readline";
import { messageOf } from "../../common/errors.ts";
import type { HostQuestion } from "./host-process.ts";
import { HostSessions, type HostStart, OPENING_HEADER, type Opening } from "./host-sessions.ts";
import { loadInternals } from "./internals.ts";

const { tools, server, inprocess } = loadInternals();

async function answer({ args, env, cwd }: HostQuestion["resolve"]): Promise<unknown> {
  const own = process.cwd();
  try {
    process.chdir(cwd);
    return await (await import("./resolve.ts")).resolveSettings(args, env);
  } catch (error) {
    return { error: messageOf(error).replace(/^error: /, "") };
  } finally {
    process.chdir(own);
  }
}

const start = await new Promise<HostStart>((begin) => {
  createInterface(process.stdin).on("line", (line) => {
    const message = JSON.parse(line) as HostStart | HostQuestion;
    if ("resolve" in message)
      void answer(message.resolve).then((found) => process.stdout.write(`${JSON.stringify(found)}\n`));
    else begin(message);
  });
});
// Playwright MCP would drop a session whose ping the driver answered late.
process.env.PLAYWRIGHT_MCP_PING_TIMEOUT_MS = "0";

const requests = new AsyncLocalStorage<IncomingHttpHeaders>();
const sessionId = (): string => String(requests.getStore()?.["mcp-session-id"]);
const config = { ...(await tools.resolveCLIConfigForMCP({}, {})), ...start.config };
const sessions = new HostSessions({ ...start, config }, { tools, server, inprocess });
process.stdin.on("end", () => void sessions.closeAll().finally(() => process.exit(0)));

function isDriver({ headers }: IncomingMessage): boolean {
  const [given, expected] = [Buffer.from(headers.authorization ?? ""), Buffer.from(`Bearer ${start.token}`)];
  return given.length === expected.length && timingSafeEqual(given, expected);
}

// Playwright MCP's HTTP server asks for no credentials, and does not say which tab is current.
const emit = Reflect.get(Server.prototype, "emit") as (this: Server, event: string, ...args: unknown[]) => boolean;
Server.prototype.emit = function (this: Server, event: string, ...args: unknown[]): boolean {
  if (event !== "request") return emit.call(this, event, ...args);
  const [request, response] = args as [IncomingMessage, ServerResponse];
  return requests.run(request.headers, () => {
    if (!isDriver(request)) response.writeHead(403).end();
    else if (request.url === "/current-url") response.end(sessions.currentUrl(sessionId()));
    else if (request.url === "/delete-downloads") response.end(sessions.deleteDownloads());
    else emit.call(this, event, ...args);
    return true;
  });
};

await tools.start(
  {
    name: "Playwright",
    nameInConfig: "playwright",
    version: "",
    toolSchemas: tools.filteredTools(config).map(({ schema }) => schema),
    ignoreRoots: true,
    create() {
      const opening = decodeURIComponent(String(requests.getStore()?.[OPENING_HEADER]));
      return sessions.open(sessionId(), JSON.parse(opening) as Opening);
    },
  },
  { host: "127.0.0.1", port: 0 },
);

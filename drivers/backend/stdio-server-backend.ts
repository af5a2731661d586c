import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import type { JsonObject } from "../../common/json.ts";
import { ignore } from "../../common/promise-helpers.ts";
import { type Agent, silentAgent } from "./agent-capabilities.ts";
import { type Backend, type BackendSession, type Greeting, socketUrlOf } from "./backend-interface.ts";
import { anchorPaths, ServerProcess, type ServerProcessOptions } from "./server-process.ts";
import { McpSession } from "./mcp-session.ts";

export interface CommandOptions extends ServerProcessOptions {
  /** `{cdp_url}` and `{cdp_ws_url}` stand for the user's addresses. */
  command: readonly string[];
  cdpUrl: string;
  /** The client's capabilities, when there will be just one client. */
  clientCapabilities?: JsonObject | undefined;
}

const MAX_MESSAGE_BYTES = 256 * 1024 * 1024;
const ANY_CLIENT = { elicitation: { form: {}, url: {} }, sampling: {} };
/** Chromium and `fetch` both refuse this port, so nothing is reached. */
const NO_BROWSER = "http://127.0.0.1:1";

/** Starts the server with no browser, just to hear what it offers. */
export async function greetingOf(options: Omit<CommandOptions, "cdpUrl">): Promise<Greeting> {
  const backend = new StdioServerBackend({ ...options, cdpUrl: NO_BROWSER });
  try {
    return (await backend.open(silentAgent("greeting"))).greeting;
  } finally {
    await backend.close();
  }
}

/** Any MCP server on stdio. That is one session, so its callers share it, and ending its work means restarting it. */
export class StdioServerBackend implements Backend {
  readonly #options: CommandOptions;
  #running: { child: ServerProcess; session: McpSession; connected: Promise<void> } | undefined;
  #closed = false;

  constructor(options: CommandOptions) {
    this.#options = options;
  }

  async open(agent: Agent): Promise<BackendSession> {
    if (this.#closed) throw new Error("the driver is stopping");
    if (!this.#running || this.#running.session.ended) this.#running = this.#start();
    const { child, session, connected } = this.#running;
    await connected;
    const leave = session.agents.join(agent);
    // The server may have asked for roots before there was a client to answer.
    if (agent.capabilities.roots)
      await session.pass({ method: "notifications/roots/list_changed" }, { agent }).catch(ignore);
    return session.offer({
      release: async () => leave(),
      abort: () => session.end("closed", () => child.stop(0)),
    });
  }

  async close(): Promise<void> {
    this.#closed = true;
    const running = this.#running;
    await running?.session.end("closed", () => running.child.stop());
    await running?.child.exited;
  }

  #start(): { child: ServerProcess; session: McpSession; connected: Promise<void> } {
    const { command, cdpUrl } = this.#options;
    const argv = anchorPaths(command).map((arg) =>
      arg.replaceAll("{cdp_url}", cdpUrl).replaceAll("{cdp_ws_url}", socketUrlOf(cdpUrl)),
    );
    const child = new ServerProcess(argv, this.#options);
    const { elicitation, sampling }: JsonObject = this.#options.clientCapabilities ?? ANY_CLIENT;
    const session = new McpSession(child.workspace, { roots: { listChanged: true }, elicitation, sampling });
    void child.exited.then(() => session.end("crashed"));
    // The framing is the same both ways, and this transport, unlike the client's, takes a process that we own.
    const transport = new StdioServerTransport(child.process.stdout, child.process.stdin, {
      maxBufferSize: MAX_MESSAGE_BYTES,
    });
    child.process.stdout.once("close", () => void child.stop());
    const connected = session.connect(transport).catch(async () => {
      await child.stop();
      throw await child.startError();
    });
    return { child, session, connected };
  }
}

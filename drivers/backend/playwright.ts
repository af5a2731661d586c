import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { parseJson, stringsIn } from "../../common/json.ts";
import { within } from "../../common/wait.ts";
import type { Backend, BackendSession } from "./backend.ts";
import { anchorPaths, Child, type ChildOptions } from "./child.ts";
import { McpSession } from "./mcp-session.ts";

export interface PlaywrightOptions extends ChildOptions {
  cdpUrl: string;
  args: readonly string[];
  webmcp: boolean;
}

interface Running {
  child: Child;
  token: string;
  url: Promise<URL>;
  /** A session enters when it is opened, and leaves when it is closed. */
  transportsBySession: Map<McpSession, { sessionId?: string | undefined }>;
}

const HOST = fileURLToPath(new URL("playwright-host.js", import.meta.url));
const CLOSE_MS = 3000;
/** It puts sockets under TMPDIR, and a socket's path may have about 100 bytes. */
const MAX_TMPDIR_LENGTH = 40;

/** The pinned Playwright MCP: one child, with a session and a workspace for each caller. */
export class PlaywrightBackend implements Backend {
  readonly #options: PlaywrightOptions;
  #running: Running | undefined;
  #closed = false;

  constructor(options: PlaywrightOptions) {
    this.#options = options;
  }

  async open(onToolsChanged: () => void): Promise<BackendSession> {
    if (this.#closed) throw new Error("the driver is stopping");
    this.#running ??= this.#start();
    const { child, token, url, transportsBySession } = this.#running;
    const headers = { authorization: `Bearer ${token}` };
    const transport = new StreamableHTTPClientTransport(await url, { requestInit: { headers } });
    const session = new McpSession(child.newWorkspace(), onToolsChanged);
    transportsBySession.set(session, transport);
    // Ending the session drops its CDP connection, and with that whatever it was doing.
    const close = async (): Promise<void> => {
      await session.end("closed", () => within(CLOSE_MS, transport.terminateSession(), undefined));
      transportsBySession.delete(session);
    };
    await session.connect(transport).catch(async (error: unknown) => {
      await close();
      throw error;
    });
    return {
      get ended() {
        return session.ended;
      },
      tools: () => session.tools(),
      call: (...call) => session.call(...call),
      describe: (args) => session.elements.describe(args),
      async currentUrl() {
        const asking = {
          headers: { ...headers, "mcp-session-id": transport.sessionId ?? "" },
          signal: AbortSignal.timeout(CLOSE_MS),
        };
        return (await (await fetch(new URL("/current-url", await url), asking)).text()) || undefined;
      },
      release: close,
      abort: close,
    };
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#running?.child.stop();
  }

  #start(): Running {
    const { cdpUrl, args, webmcp } = this.#options;
    const token = randomBytes(24).toString("hex");
    const command = [
      process.execPath,
      HOST,
      "--host=127.0.0.1",
      "--port=0",
      ...(webmcp ? [] : ["--no-webmcp"]),
      ...anchorPaths(args),
    ];
    // Tokens go by the environment, since anyone can read a command line.
    const child = new Child(command, this.#options, (scratch) => ({
      TABTRAIL_CHILD_TOKEN: token,
      TABTRAIL_CHILD_CDP_URL: cdpUrl,
      XDG_CACHE_HOME: join(scratch, "cache"),
      ...(scratch.length <= MAX_TMPDIR_LENGTH && { TMPDIR: scratch }),
    }));
    const transportsBySession: Running["transportsBySession"] = new Map();
    createInterface(child.process.stdout).on("line", (line) => {
      const [id, selector = "", locator = ""] = stringsIn(parseJson(line));
      for (const [session, { sessionId }] of transportsBySession)
        if (sessionId === id) session.elements.located(selector, locator);
    });
    const url = new Promise<URL>((resolve, reject) => {
      child.process.stderr.on("data", () => {
        const address = /Listening on (http:\S+)\n/.exec(child.stderr)?.[1];
        if (address) resolve(new URL("/mcp", address));
      });
      child.startError().then(reject, reject);
    });
    void child.exited.then(() => {
      this.#running = undefined;
      for (const session of transportsBySession.keys()) void session.end(this.#closed ? "closed" : "crashed");
    });
    return { child, token, url, transportsBySession };
  }
}

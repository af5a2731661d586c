import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { parseJson, stringsIn } from "../../common/json.ts";
import { within } from "../../common/wait.ts";
import { STAGING_FOLDER } from "../../protocol/file-rules.ts";
import { type Agent, rootOf } from "../backend/agent.ts";
import type { Backend, BackendSession } from "../backend/backend.ts";
import { Child, type ChildOptions } from "../backend/child.ts";
import { McpSession } from "../backend/mcp-session.ts";
import type { Folders } from "../backend/workspace.ts";
import { FOLDERS_HEADER, type HostStart } from "./host-sessions.ts";
import type { PlaywrightSettings } from "./settings.ts";

export interface PlaywrightOptions extends ChildOptions {
  cdpUrl: string;
  settings: PlaywrightSettings;
  ownsBrowser: boolean;
  webmcp: boolean;
}

interface Running {
  child: Child;
  token: string;
  url: Promise<URL>;
  /** A session enters when it is opened, and leaves when it is closed. */
  transportsBySession: Map<McpSession, { sessionId?: string | undefined }>;
}

const HOST = fileURLToPath(new URL("host.js", import.meta.url));
const CLOSE_MS = 3000;
const WRITING_MS = 15_000;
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

  async open(agent: Agent): Promise<BackendSession> {
    if (this.#closed) throw new Error("the driver is stopping");
    this.#running ??= this.#start();
    const { child, token, url, transportsBySession } = this.#running;
    const { config } = this.#options.settings;
    const headers: Record<string, string> = { authorization: `Bearer ${token}` };
    const transport = new StreamableHTTPClientTransport(await url, {
      fetch: (address, init) =>
        fetch(address, { ...init, headers: { ...Object.fromEntries(new Headers(init?.headers)), ...headers } }),
    });
    const workspace = child.newWorkspace({
      outputDir: config.outputDir,
      keepsOutput: config.saveSession === true,
      omitsImages: config.imageResponses === "omit",
      confinesUploads: config.allowUnrestrictedFileAccess === false,
    });
    const session = new McpSession(workspace, {});
    session.agents.join(agent);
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
    // Like Playwright MCP, it asks for the client's roots once, at the first call.
    let folders: Promise<Folders> | undefined;
    const settle = async (caller: Agent): Promise<Folders> =>
      workspace.settle(config.ignoreRoots ? undefined : await rootOf(caller), caller.isLocal);
    return session.offer({
      async call(tool, args, elements, passing) {
        headers[FOLDERS_HEADER] = encodeURIComponent(JSON.stringify(await (folders ??= settle(passing.agent))));
        return session.call(tool, args, elements, passing);
      },
      async currentUrl() {
        const asking = {
          headers: { ...headers, "mcp-session-id": transport.sessionId ?? "" },
          signal: AbortSignal.timeout(CLOSE_MS),
        };
        return (await (await fetch(new URL("/current-url", await url), asking)).text()) || undefined;
      },
      release: close,
      abort: close,
    });
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#running?.child.stop(this.#options.settings.writesOnClose ? WRITING_MS : undefined);
  }

  #start(): Running {
    const { cdpUrl, settings, ownsBrowser, webmcp } = this.#options;
    const child = new Child([process.execPath, HOST], this.#options, (scratch) => ({
      XDG_CACHE_HOME: join(scratch, "cache"),
      ...(scratch.length <= MAX_TMPDIR_LENGTH && { TMPDIR: scratch }),
    }));
    const start: HostStart = {
      token: randomBytes(24).toString("hex"),
      socketUrl: `${cdpUrl.replace(/^http/, "ws")}/devtools/browser`,
      isOurs: ownsBrowser,
      stagingFolder: join(child.scratch, STAGING_FOLDER),
      config: { ...settings.config, webmcp },
    };
    // Tokens and secrets go by the pipe, since anyone can read a command line.
    child.process.stdin.write(`${JSON.stringify(start)}\n`);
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
    return { child, token: start.token, url, transportsBySession };
  }
}

import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { parseJson, stringsIn } from "../../common/json.ts";
import { ignore } from "../../common/wait.ts";
import { STAGING_FOLDER } from "../../protocol/file-rules.ts";
import type { Child, ChildOptions } from "../backend/child.ts";
import type { McpSession } from "../backend/mcp-session.ts";
import { takeHost } from "./host-process.ts";
import type { HostStart } from "./host-sessions.ts";
import type { PlaywrightSettings } from "./settings.ts";

export interface HostOptions extends ChildOptions {
  settings: PlaywrightSettings;
  ownsBrowser: boolean;
  webmcp: boolean;
}

export interface Running {
  child: Child;
  headers: Record<string, string>;
  url: Promise<URL>;
  /** A session enters when it is opened, and leaves when it is closed. */
  transportsBySession: Map<McpSession, { sessionId?: string | undefined }>;
}

const ANSWER_MS = 3000;
const WRITING_MS = 15_000;

/** The process of the pinned Playwright MCP. One serves every role and every episode, and starts again if it dies. */
export class HostChild {
  readonly options: HostOptions;
  #running: Running | undefined;
  #closed = false;

  constructor(options: HostOptions) {
    this.options = options;
  }

  running(): Running {
    if (this.#closed) throw new Error("the driver is stopping");
    return (this.#running ??= this.#start());
  }

  /** A request of tabtrail's own, beside MCP. */
  async ask(path: "/current-url" | "/delete-downloads", sessionId = ""): Promise<string | undefined> {
    if (!this.#running) return undefined;
    const headers = { ...this.#running.headers, "mcp-session-id": sessionId };
    const address = new URL(path, await this.#running.url);
    return (await (await fetch(address, { headers, signal: AbortSignal.timeout(ANSWER_MS) })).text()) || undefined;
  }

  async deleteDownloads(): Promise<void> {
    await this.ask("/delete-downloads").catch(ignore);
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#running?.child.stop(this.options.settings.writesOnClose ? WRITING_MS : undefined);
  }

  #start(): Running {
    const { settings, ownsBrowser, webmcp } = this.options;
    const child = takeHost(this.options.hidden);
    const start: HostStart = {
      token: randomBytes(24).toString("hex"),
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
    return { child, headers: { authorization: `Bearer ${start.token}` }, url, transportsBySession };
  }
}

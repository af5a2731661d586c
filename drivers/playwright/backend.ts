import { StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { ignore, within } from "../../common/wait.ts";
import { type Agent, rootOf } from "../backend/agent.ts";
import { type Backend, type BackendSession, socketUrlOf } from "../backend/backend.ts";
import { McpSession } from "../backend/mcp-session.ts";
import type { HostChild } from "./host-child.ts";
import { OPENING_HEADER, type Opening } from "./host-sessions.ts";

const CLOSE_MS = 3000;
/** It goes in a header. */
const MAX_URL = 1000;

export type VisibleTabs = () => Promise<{ front?: string }>;

/** The pinned Playwright MCP for one CDP user, with a session and a workspace for each caller. */
export class PlaywrightBackend implements Backend {
  readonly #host: HostChild;
  readonly #cdpUrl: string;
  readonly #tabs: VisibleTabs;
  /** How to close each session that is open. */
  readonly #closers = new Set<() => Promise<void>>();

  constructor(host: HostChild, cdpUrl: string, tabs: VisibleTabs) {
    this.#tabs = tabs;
    this.#host = host;
    this.#cdpUrl = cdpUrl;
  }

  async open(agent: Agent): Promise<BackendSession> {
    const { child, url, transportsBySession, ...running } = this.#host.running();
    const { config } = this.#host.options.settings;
    const headers = { ...running.headers };
    const transport = new StreamableHTTPClientTransport(await url, {
      fetch: (address, init) =>
        fetch(address, { ...init, headers: { ...Object.fromEntries(new Headers(init?.headers)), ...headers } }),
    });
    const workspace = child.newWorkspace(
      {
        outputDir: config.outputDir,
        keepsOutput: config.saveSession === true,
        omitsImages: config.imageResponses === "omit",
        confinesUploads: config.allowUnrestrictedFileAccess === false,
      },
      this.#host.options.files,
    );
    const session = new McpSession(workspace, {});
    session.agents.join(agent);
    transportsBySession.set(session, transport);
    // Ending the session drops its CDP connection, and with that whatever it was doing.
    const close = async (): Promise<void> => {
      await session.end("closed", () => within(CLOSE_MS, transport.terminateSession(), undefined));
      transportsBySession.delete(session);
      this.#closers.delete(close);
    };
    this.#closers.add(close);
    await session.connect(transport).catch(async (error: unknown) => {
      await close();
      throw error;
    });
    // Like Playwright MCP, it asks for the client's roots once, at the first call.
    let opening: Promise<Opening> | undefined;
    const settle = async (caller: Agent): Promise<Opening> => ({
      folders: workspace.settle(config.ignoreRoots ? undefined : await rootOf(caller), caller.isLocal),
      socketUrl: socketUrlOf(this.#cdpUrl),
      front: (await this.#tabs().catch(ignore))?.front?.slice(0, MAX_URL),
    });
    return session.offer({
      async call(tool, args, elements, passing) {
        headers[OPENING_HEADER] = encodeURIComponent(JSON.stringify(await (opening ??= settle(passing.agent))));
        return session.call(tool, args, elements, passing);
      },
      currentUrl: () => this.#host.ask("/current-url", transport.sessionId),
      release: close,
      abort: close,
    });
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.#closers, (close) => close()));
  }
}

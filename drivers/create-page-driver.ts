import { type Diagnostics, STDERR_WARNINGS } from "../common/diagnostics.ts";
import type { JsonObject, Loose } from "../common/json.ts";
import { ignore } from "../common/promise-helpers.ts";
import { PAGE_DRIVER_USER } from "../protocol/playwright-error-text.ts";
import { BrowserClient, type Fetch } from "../protocol/client.ts";
import { FileRules } from "../protocol/file-rules.ts";
import type { OpRequest } from "../protocol/ops.ts";
import type { Backend, Greeting } from "./backend/backend-interface.ts";
import { StdioServerBackend, greetingOf } from "./backend/stdio-server-backend.ts";
import { PlaywrightBackend, type VisibleTabs } from "./playwright/backend.ts";
import { HostSupervisor } from "./playwright/host-supervisor.ts";
import { CallBeginEnd } from "./call-begin-end.ts";
import { type CdpUser, CdpUsers } from "./cdp-users.ts";
import { PageDriver } from "./page-driver.ts";
import { PlaywrightSettings } from "./playwright/settings.ts";
import { DEFAULT_APPROVAL_S } from "./policy/approval.ts";
import type { ToolPolicy } from "./policy/tool-policy.ts";
import { SessionPool } from "./session-pool.ts";
import { TokenScrubber } from "./token-scrubber.ts";

export const DEFAULT_USER = PAGE_DRIVER_USER;
const DEFAULT_DEADLINE_S = 360;
const DEFAULT_MAX_ROLES = 32;
export const IDLE_MS = 60 * 60 * 1000;

export type PageDriverOptions = { relayUrl: string } & Loose<{
  /** Lets the driver ask for its users' addresses. Not needed with `userToken`, or of a relay with no auth. */
  controlToken?: string;
  /** The token of `user`. It serves for everything but `isolateRoles`. */
  userToken?: string;
  user?: string;
  /** The relay's own `fetch`, where it runs in this process. */
  fetch?: Fetch;
  /** Another MCP server to wrap, on stdio. `{cdp_url}` stands for the user's address. */
  command?: readonly string[];
  /** Playwright MCP's settings. The caller has already acted on those that are the relay's. */
  playwright?: PlaywrightSettings;
  /** The relay launched the browser on this machine. The driver may save its downloads, and leaves an idle one to the relay. */
  ownsBrowser?: boolean;
  /** The MCP client's capabilities, when there will be just one client. A wrapped server is otherwise told that its client can do everything. */
  clientCapabilities?: JsonObject;
  isolateRoles?: boolean;
  maxRoles?: number;
  deadlineS?: number;
  allowUnsafeCode?: boolean;
  webmcp?: boolean;
  keepResults?: boolean;
  /** Default true: refuse a call that cannot be logged. */
  requireLog?: boolean;
  /** With one, a call that cannot be logged is refused. */
  policy?: ToolPolicy;
  approvalS?: number;
  /** Offer `browser_await_human`. The relay must serve `/live`. */
  awaitHuman?: boolean;
  filesDir?: string;
  /** The relay's `uploadsDir`. An upload's relative path is looked for there first. */
  uploadsDir?: string;
  /** What uploads must not reach, such as the log folder. */
  protectedPaths?: readonly string[];
  /** Values to keep out of the server's environment. */
  secrets?: readonly string[];
  /** Tokens to keep out of the server's environment, and out of what an agent is sent. */
  mcpTokens?: readonly string[];
  /** What a relay in another process has to know of this driver's settings. It is told before each user's first call. */
  registration?: Omit<OpRequest<"calls/register">, "user">;
  diagnostics?: Diagnostics;
}>;

function childOptions({
  controlToken,
  secrets = [],
  mcpTokens = [],
  command = [],
  clientCapabilities,
  ...rules
}: Omit<PageDriverOptions, "relayUrl">) {
  const hidden = [...(controlToken ? [controlToken] : []), ...mcpTokens, ...secrets];
  return { files: new FileRules(rules), hidden, command, clientCapabilities };
}

/** What the wrapped server offers, found out with no relay. Playwright MCP has tools alone. */
export async function greetingFor(options: Omit<PageDriverOptions, "relayUrl">): Promise<Greeting> {
  return options.command?.length ? greetingOf(childOptions(options)) : {};
}

/** Makes a page driver. Its MCP server starts with the first listing or call. */
export function createPageDriver(options: PageDriverOptions): PageDriver {
  const { relayUrl: url, controlToken, fetch, ownsBrowser = false } = options;
  let { userToken } = options;
  const { policy, diagnostics = STDERR_WARNINGS } = options;
  const requireLog = policy !== undefined || (options.requireLog ?? true);
  const control = new BrowserClient({ url, token: controlToken, fetch });
  const child = childOptions(options);
  const wraps = child.command.length > 0;
  const tokens = new TokenScrubber([controlToken, userToken, ...(options.mcpTokens ?? [])]);

  const secretsByName = new Map<string, string>();
  let host: Promise<HostSupervisor> | undefined;
  const createHost = async (): Promise<HostSupervisor> => {
    const settings = options.playwright ?? (await PlaywrightSettings.read([]));
    for (const [name, value] of Object.entries(settings.config.secrets ?? {})) secretsByName.set(name, value);
    return new HostSupervisor({
      ...child,
      settings,
      ownsBrowser,
      webmcp: options.webmcp || settings.config.webmcp === true,
    });
  };
  const createBackend = async (cdpUrl: string, tabs: VisibleTabs): Promise<Backend> =>
    wraps
      ? new StdioServerBackend({ ...child, cdpUrl })
      : new PlaywrightBackend(await (host ??= createHost()), cdpUrl, tabs);
  let isClosed = false;
  const shared = {
    reset: async () => host?.then((made) => made.deleteDownloads(), ignore),
    async close() {
      isClosed = true;
      await host?.then((made) => made.close(), ignore);
    },
  };

  const createUser = async (role: string | undefined): Promise<CdpUser> => {
    const base = options.user ?? DEFAULT_USER;
    const user = role === undefined ? base : `${base}:${role}`;
    const own = role === undefined ? userToken : undefined;
    // A reset revokes it, and the control token can get another.
    if (own && controlToken) userToken = undefined;
    const token = own ?? (await control.cdp({ user, ...(role !== undefined && { isolated: true }) })).token;
    tokens.addUsers(token);
    const relay = new BrowserClient({ url, token, fetch });
    if (options.registration) await relay.op("calls/register", { ...options.registration, user });
    if (isClosed) throw new Error("the driver is stopping");
    const backend = await createBackend(`${url.replace(/\/+$/, "")}/cdp/${token}`, () => relay.tabs(user));
    return {
      sessions: new SessionPool(backend, IDLE_MS),
      brackets: new CallBeginEnd({ relay, user, requireLog, diagnostics }),
      user,
      relay,
    };
  };

  return new PageDriver(
    new CdpUsers(createUser, options.isolateRoles ? (options.maxRoles ?? DEFAULT_MAX_ROLES) : undefined, shared),
    {
      deadlineMs: (options.deadlineS ?? DEFAULT_DEADLINE_S) * 1000,
      allowUnsafeCode: options.allowUnsafeCode ?? false,
      keepResults: options.keepResults ?? false,
      policy,
      awaitHuman: options.awaitHuman,
      secretsByName,
      tokens,
      // An isolated role's server is not started on account of a greeting.
      greet: wraps && !options.isolateRoles ? undefined : () => greetingFor(options),
      approvalMs: (options.approvalS ?? DEFAULT_APPROVAL_S) * 1000,
    },
  );
}

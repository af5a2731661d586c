import { type Diagnostics, STDERR_WARNINGS } from "../common/diagnostics.ts";
import type { Loose } from "../common/json.ts";
import { BrowserClient } from "../protocol/client.ts";
import { FileRules } from "../protocol/file-rules.ts";
import { CommandBackend } from "./backend/command.ts";
import { PlaywrightBackend } from "./backend/playwright.ts";
import { Brackets } from "./brackets.ts";
import { type Lane, Lanes } from "./lanes.ts";
import { PageDriver } from "./page-driver.ts";
import { DEFAULT_APPROVAL_S } from "./policy/approval.ts";
import type { ToolPolicy } from "./policy/tool-policy.ts";
import { Sessions } from "./sessions.ts";

export const DEFAULT_USER = "playwright-mcp";
const DEFAULT_DEADLINE_S = 360;
const DEFAULT_MAX_ROLES = 32;
export const IDLE_MS = 60 * 60 * 1000;

export type PageDriverOptions = { relayUrl: string } & Loose<{
  /** Lets the driver ask for its users' addresses. Not needed with `userToken`, or of a relay with no auth. */
  controlToken?: string;
  /** The token of `user`. It serves for everything but `isolateRoles`. */
  userToken?: string;
  user?: string;
  /** Another MCP server to wrap, on stdio. `{cdp_url}` stands for the user's address. */
  command?: readonly string[];
  /** Flags for Playwright MCP. */
  mcpArgs?: readonly string[];
  isolateRoles?: boolean;
  maxRoles?: number;
  deadlineS?: number;
  allowUnsafeCode?: boolean;
  webmcp?: boolean;
  keepResults?: boolean;
  requireLog?: boolean;
  /** With one, a call that cannot be logged is refused. */
  policy?: ToolPolicy;
  approvalS?: number;
  filesDir?: string;
  /** What uploads must not reach, such as the log folder. */
  protectedPaths?: readonly string[];
  /** Values to keep out of the server's environment. */
  secrets?: readonly string[];
  diagnostics?: Diagnostics;
}>;

/** Makes a page driver. Its MCP server starts with the first listing or call. */
export function createPageDriver(options: PageDriverOptions): PageDriver {
  const { relayUrl: url, controlToken, userToken, command = [], mcpArgs = [], webmcp = false } = options;
  const { policy, diagnostics = STDERR_WARNINGS } = options;
  const requireLog = policy !== undefined || (options.requireLog ?? false);
  const control = new BrowserClient({ url, token: controlToken });
  const child = {
    files: new FileRules(options),
    hidden: [...(controlToken ? [controlToken] : []), ...(options.secrets ?? [])],
  };

  const createLane = async (role: string | undefined): Promise<Lane> => {
    const base = options.user ?? DEFAULT_USER;
    const user = role === undefined ? base : `${base}:${role}`;
    const own = role === undefined ? userToken : undefined;
    const token = own ?? (await control.cdp({ user, ...(role !== undefined && { isolated: true }) })).token;
    const cdpUrl = `${url.replace(/\/+$/, "")}/cdp/${token}`;
    const backend =
      command.length > 0
        ? new CommandBackend({ ...child, cdpUrl, command })
        : new PlaywrightBackend({ ...child, cdpUrl, args: mcpArgs, webmcp });
    const relay = new BrowserClient({ url, token });
    return {
      sessions: new Sessions(backend, IDLE_MS),
      brackets: new Brackets({ relay, user, requireLog, diagnostics }),
      user,
      relay,
    };
  };

  return new PageDriver(
    new Lanes(createLane, options.isolateRoles ? (options.maxRoles ?? DEFAULT_MAX_ROLES) : undefined),
    {
      deadlineMs: (options.deadlineS ?? DEFAULT_DEADLINE_S) * 1000,
      allowUnsafeCode: options.allowUnsafeCode ?? false,
      keepResults: options.keepResults ?? false,
      policy,
      approvalMs: (options.approvalS ?? DEFAULT_APPROVAL_S) * 1000,
    },
  );
}

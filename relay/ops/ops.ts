import type { IncomingMessage, ServerResponse } from "node:http";
import type { Diagnostics } from "../../common/diagnostics.ts";
import type { HostList } from "../../protocol/policy.ts";
import type { Supervisor } from "../browser/supervisor.ts";
import type { Calls } from "../credit/calls.ts";
import type { OpenCalls } from "../credit/open-calls.ts";
import type { Connections } from "../episode/clients.ts";
import type { StopSwitch } from "../admission/stop-switch.ts";
import type { Limits } from "../limits.ts";
import type { Journal } from "../log/journal.ts";
import type { Redactor } from "../privacy/redactor.ts";
import type { Users } from "../episode/users.ts";

/** What answers on `/mcp`. The relay knows nothing else about it. */
export interface McpEndpoint {
  /** `role` is the one that the request's token is bound to. */
  handle(request: IncomingMessage, response: ServerResponse, role?: string): Promise<void>;
  /** For the card. */
  tools(): Promise<{ name: string }[]>;
}

/** What the routes work with. */
export interface RouteContext {
  name: string;
  /** `undefined` lets anyone in. */
  controlToken: string | undefined;
  /** With none, anyone may use `/mcp`. */
  mcpTokens: { token: string; role?: string }[];
  hosts: HostList | undefined;
  stop: StopSwitch;
  mcp: Promise<McpEndpoint> | undefined;
  isLoopback: boolean;
  /** Settles once the log has its `start` line and the browser has come up. */
  started: Promise<void>;
  isStopping(): boolean;
  ownHost(): string;
  browser: Supervisor;
  calls: Calls;
  openCalls: OpenCalls;
  connections: Connections;
  users: Users;
  journal: Journal;
  redactor: Redactor;
  limits: Limits;
  diagnostics: Diagnostics;
}

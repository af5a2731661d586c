import type { CallToolResult, ServerCapabilities, Tool } from "@modelcontextprotocol/client";
import type { JsonObject } from "../../common/json.ts";
import type { ElementNote } from "../../protocol/snapshot.ts";
import type { Agent, RequestContext, RpcMessage } from "./agent-capabilities.ts";

/** What a server says of itself when a client connects. */
export interface Greeting {
  capabilities?: ServerCapabilities | undefined;
  instructions?: string | undefined;
}

/** One caller's conversation with the wrapped MCP server. */
export interface BackendSession {
  /** Set once the session is of no more use: its server died, or we closed it. */
  readonly ended: "crashed" | "closed" | undefined;
  readonly greeting: Greeting;
  tools(): Promise<Tool[]>;
  /** Has no deadline. It fails when the session ends. The elements that it names are added to `elements`. */
  call(tool: string, args: JsonObject, elements: ElementNote[], passing: RequestContext): Promise<CallToolResult>;
  /** Any other request or notification, as it is. */
  pass(message: RpcMessage, passing: RequestContext): Promise<JsonObject>;
  /** The elements that these arguments name by ref. */
  describe(args: JsonObject): ElementNote[];
  /** The URL of the tab that its next call is for, where the server can say without asking the browser. */
  currentUrl?(): Promise<string | undefined>;
  /** The caller has left. */
  release(): Promise<void>;
  /** Ends whatever the session is still doing. */
  abort(): Promise<void>;
}

/** The wrapped MCP server, for one CDP user. It is started when first needed, and again after it dies. */
export interface Backend {
  open(agent: Agent): Promise<BackendSession>;
  close(): Promise<void>;
}

export const socketUrlOf = (cdpUrl: string): string => `${cdpUrl.replace(/^http/, "ws")}/devtools/browser`;

/** A call that the driver turns down before the server sees it. */
export class Refusal extends Error {}

import type { CallToolResult, Tool } from "@modelcontextprotocol/client";
import type { JsonObject } from "../../common/json.ts";
import type { ElementNote } from "../../protocol/snapshot.ts";

/** One caller's conversation with the wrapped MCP server. */
export interface BackendSession {
  /** Set once the session is of no more use: its server died, or we closed it. */
  readonly ended: "crashed" | "closed" | undefined;
  tools(): Promise<Tool[]>;
  /** Has no deadline and cannot be cancelled. It fails when the session ends. The elements that it names are added to `elements`. */
  call(tool: string, args: JsonObject, elements: ElementNote[]): Promise<CallToolResult>;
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
  open(onToolsChanged: () => void): Promise<BackendSession>;
  close(): Promise<void>;
}

/** A call that the driver turns down before the server sees it. */
export class Refusal extends Error {}

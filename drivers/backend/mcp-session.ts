import { pathToFileURL } from "node:url";
import { type CallToolResult, Client, type Tool, type Transport } from "@modelcontextprotocol/client";
import type { JsonObject } from "../../common/json.ts";
import { ignore } from "../../common/wait.ts";
import type { ElementNote } from "../../protocol/snapshot.ts";
import { VERSION } from "../../protocol/version.ts";
import { textOf } from "../results.ts";
import { Elements } from "./elements.ts";
import type { Workspace } from "./workspace.ts";

/** The driver has its own deadline. The SDK's would send a cancel, after which Playwright MCP never answers. */
const NO_TIMEOUT = { timeout: 2 ** 31 - 1 };
const CONNECT_MS = 360_000;

/** An MCP client of the wrapped server, with the workspace that it has the server use. */
export class McpSession {
  readonly elements = new Elements();
  readonly #client = new Client({ name: "tabtrail", version: VERSION }, { capabilities: { roots: {} } });
  readonly #workspace: Workspace;
  #tools: Promise<Tool[]> | undefined;
  #ended: "crashed" | "closed" | undefined;

  constructor(workspace: Workspace, onToolsChanged: () => void) {
    this.#workspace = workspace;
    this.#client.setRequestHandler("roots/list", () => ({ roots: [{ uri: pathToFileURL(workspace.path).href }] }));
    this.#client.setNotificationHandler("notifications/tools/list_changed", () => {
      this.#tools = undefined;
      onToolsChanged();
    });
    this.#client.onclose = () => {
      this.#ended ??= "crashed";
      workspace.remove();
    };
  }

  get ended(): "crashed" | "closed" | undefined {
    return this.#ended;
  }

  connect(transport: Transport): Promise<void> {
    return this.#client.connect(transport, { timeout: CONNECT_MS });
  }

  tools(): Promise<Tool[]> {
    this.#tools ??= this.#client.listTools().then(({ tools }) => tools);
    this.#tools.catch(() => {
      this.#tools = undefined;
    });
    return this.#tools;
  }

  async call(name: string, args: JsonObject, notes: ElementNote[]): Promise<CallToolResult> {
    const params = { name, arguments: await this.#workspace.prepare(name, args) };
    const send = (): Promise<CallToolResult> => this.#client.request({ method: "tools/call", params }, NO_TIMEOUT);
    const result = await this.#workspace.inline(await this.elements.during(args, notes, send));
    this.elements.saw(textOf(result));
    return result;
  }

  /** `first` runs once the session counts as ended, before its transport is closed. */
  async end(how: "crashed" | "closed", first?: () => Promise<unknown>): Promise<void> {
    if (this.#ended) return;
    this.#ended = how;
    await first?.().catch(ignore);
    await this.#client.close().catch(ignore);
    this.#workspace.remove();
  }
}

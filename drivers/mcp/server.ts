import { CLIENT_CAPABILITIES_META_KEY, Server, type ServerContext } from "@modelcontextprotocol/server";
import { asString, type JsonObject } from "../../common/json.ts";
import { ignore } from "../../common/wait.ts";
import { decodeRole, ROLE_HEADER, ROLE_META_KEY, readRole, readTraceparent } from "../../protocol/headers.ts";
import { VERSION } from "../../protocol/version.ts";
import type { Caller, ToolSource } from "../page-driver.ts";
import { askOnStream, canElicit, type Rounds } from "./elicit.ts";

/** How the HTTP endpoint tells a handler the role that the request's token is bound to. */
export const BOUND_ROLE_HEADER = "tabtrail-bound-role";

const CALL_ID_KEYS = ["claudecode/toolUseId", "callId"];
const MAX_CALL_ID = 256;

export interface ServerOptions {
  /** Names the caller where the protocol has sessions. */
  session?: string;
  /** The role of requests that claim none. */
  role?: string | undefined;
  /** Outlives the server, which in the 2026 revision may last one request. */
  rounds: Rounds;
  /** For a server that lasts one request, and so cannot send the notice itself. */
  onToolsChanged?: () => void;
}

const metaOf = (context: ServerContext): JsonObject => context.mcpReq._meta ?? {};

function callIdOf(meta: JsonObject): string | undefined {
  return CALL_ID_KEYS.map((key) => (typeof meta[key] === "number" ? String(meta[key]) : asString(meta[key]))).find(
    (id) => id && id.length <= MAX_CALL_ID,
  );
}

/** The driver as an MCP server, of either revision. */
export function mcpServer(driver: ToolSource, options: ServerOptions): Server {
  const server = new Server({ name: "tabtrail", version: VERSION }, { capabilities: { tools: { listChanged: true } } });
  const onToolsChanged = options.onToolsChanged ?? (() => void server.sendToolListChanged().catch(ignore));

  const callerOf = (context: ServerContext): Caller => {
    const header = context.http?.req?.headers.get(ROLE_HEADER);
    const bound = context.http?.req?.headers.get(BOUND_ROLE_HEADER);
    const claimed = asString(metaOf(context)[ROLE_META_KEY])?.trim() || (header ? decodeRole(header) : options.role);
    const role = bound ? decodeRole(bound) : readRole(claimed);
    return { id: options.session ?? `role:${role}`, role, onToolsChanged };
  };

  server.setRequestHandler("tools/list", async (_request, context) => ({
    tools: await driver.tools(callerOf(context)),
  }));
  server.setRequestHandler("tools/call", ({ params }, context) => {
    const meta = metaOf(context);
    const request = {
      tool: params.name,
      args: params.arguments ?? {},
      id: callIdOf(meta),
      traceparent: readTraceparent(meta.traceparent) ?? readTraceparent(context.http?.req?.headers.get("traceparent")),
      signal: context.mcpReq.signal,
    };
    if (options.session === undefined) {
      const capabilities = (context.mcpReq.envelope as JsonObject | undefined)?.[CLIENT_CAPABILITIES_META_KEY];
      return options.rounds.call(callerOf(context), request, context, canElicit(capabilities));
    }
    const ask = canElicit(server.getClientCapabilities()) ? askOnStream(context) : undefined;
    return driver.call(callerOf(context), { ...request, ask });
  });
  return server;
}

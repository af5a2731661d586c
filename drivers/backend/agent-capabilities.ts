import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { asString, isList, isObject, type JsonObject } from "../../common/json.ts";
import { unlessAborted } from "../../common/promise-helpers.ts";

export interface RpcMessage {
  method: string;
  params?: JsonObject | undefined;
}

/** An agent's MCP client, as far as a wrapped server can reach it. */
export interface Agent {
  /** Tells callers apart. */
  id: string;
  /** The client started us, so it shares our files. */
  isLocal: boolean;
  capabilities: JsonObject;
  /** Roots, elicitation or sampling. Fails when the client does, or when `signal` withdraws the question. */
  ask(request: RpcMessage, signal: AbortSignal): Promise<JsonObject>;
  notify(notification: RpcMessage): void;
}

/** What goes with a request from an agent to the wrapped server. */
export interface RequestContext {
  agent: Agent;
  meta?: JsonObject | undefined;
  /** The agent has cancelled. */
  signal?: AbortSignal | undefined;
}

const ROOTS_MS = 5000;

/** For a caller that has no MCP client behind it. */
export const silentAgent = (id: string): Agent => ({
  id,
  isLocal: false,
  capabilities: {},
  ask: () => Promise.reject(new Error("there is no client to ask")),
  notify() {},
});

/** The client's roots that are folders on this machine. A client on HTTP could claim any folder, so it has none. */
export async function rootsOf(agent: Agent): Promise<string[]> {
  if (!agent.isLocal || !agent.capabilities.roots) return [];
  try {
    const deadline = AbortSignal.timeout(ROOTS_MS);
    const { roots } = await unlessAborted(agent.ask({ method: "roots/list" }, deadline), deadline);
    return (isList(roots) ? roots : [])
      .flatMap((root) => (isObject(root) ? (asString(root.uri) ?? []) : []))
      .filter((uri) => uri.startsWith("file:"))
      .map((uri) => fileURLToPath(uri))
      .filter((path) => existsSync(path));
  } catch {
    return [];
  }
}

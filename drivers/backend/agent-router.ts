import type { Agent, RequestContext, RpcMessage } from "./agent-capabilities.ts";

/** The agents that share one session with a wrapped server, and which of them a message from the server is for. */
export class AgentRouter {
  /** An agent enters with its first request, and leaves when its caller does. */
  readonly #joined = new Set<Agent>();
  /** A request enters when sent, and leaves when answered. */
  readonly #requestsByToken = new Map<number, RequestContext>();
  #lastToken = 0;

  /** Gives the function by which it leaves. */
  join(agent: Agent): () => void {
    this.#joined.add(agent);
    return () => void this.#joined.delete(agent);
  }

  /** `send` is given the request's `_meta`. Two agents may use one progress token, so the server sees tokens of ours. */
  async during<T>(passing: RequestContext, send: (meta: RequestContext["meta"]) => Promise<T>): Promise<T> {
    const token = ++this.#lastToken;
    const { meta } = passing;
    this.#requestsByToken.set(token, passing);
    return send(meta?.progressToken === undefined ? meta : { ...meta, progressToken: token }).finally(() =>
      this.#requestsByToken.delete(token),
    );
  }

  /** The agent that a question must be for. MCP does not say, so with several candidates nobody is asked. */
  get concerned(): Agent | undefined {
    const busy = Array.from(this.#requestsByToken.values(), ({ agent }) => agent);
    const candidates =
      busy.length > 0 ? busy : [...this.#joined].filter(({ capabilities }) => Object.keys(capabilities).length > 0);
    return candidates.every(({ id }) => id === candidates[0]?.id) ? candidates.at(-1) : undefined;
  }

  notify({ method, params }: RpcMessage): void {
    if (method === "notifications/progress") {
      const { agent, meta } = this.#requestsByToken.get(Number(params?.progressToken)) ?? {};
      return agent?.notify({ method, params: { ...params, progressToken: meta?.progressToken } });
    }
    const own = method === "notifications/message" && this.#requestsByToken.size > 0 && this.concerned;
    for (const agent of own ? [own] : this.#joined) agent.notify({ method, params });
  }
}

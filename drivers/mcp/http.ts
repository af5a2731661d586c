import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import {
  createMcpHandler,
  isLegacyRequest,
  type McpHttpHandler,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import { DEFAULT_ROLE, encodeRole } from "../../protocol/call-headers.ts";
import type { RpcMessage } from "../backend/agent-capabilities.ts";
import { IDLE_MS } from "../create-page-driver.ts";
import type { PageDriver } from "../page-driver.ts";
import { InputRequests } from "./input-requests.ts";
import { BOUND_ROLE_HEADER, mcpServer } from "./server.ts";

const MAX_CLIENT_SESSIONS = 1024;

function rpcError(status: number, message: string): Response {
  return Response.json({ jsonrpc: "2.0", id: null, error: { code: -32001, message } }, { status });
}

/**
 * The driver over Streamable HTTP. The 2026 revision has no sessions. The 2025 one gets a transport for each, since
 * on a stateless one its cancellations would never reach the call.
 */
export class McpHttpEndpoint {
  readonly #driver: PageDriver;
  readonly #inputRequests = new InputRequests();
  readonly #stateless: McpHttpHandler;
  readonly #handle = toNodeHandler({ fetch: (request) => this.#route(request) });
  /** A session enters with `initialize`, and leaves with DELETE or to make room. The least recently used is first. */
  readonly #sessionsById = new Map<string, { transport: WebStandardStreamableHTTPServerTransport; usedAt: number }>();

  constructor(driver: PageDriver) {
    this.#driver = driver;
    // A stream has keep-alives, without which many clients give up on a long call.
    this.#stateless = createMcpHandler(
      () => mcpServer(driver, { inputRequests: this.#inputRequests, notify: this.#publish }),
      {
        legacy: "reject",
        responseMode: "sse",
      },
    );
  }

  /** `role` wins over whatever the request claims. */
  handle(request: IncomingMessage, response: ServerResponse, role?: string): Promise<void> {
    request.headers[BOUND_ROLE_HEADER] = role && encodeRole(role);
    return this.#handle(request as Parameters<ReturnType<typeof toNodeHandler>>[0], response);
  }

  async tools(): Promise<{ name: string }[]> {
    return this.#driver.allTools({ id: "card", role: DEFAULT_ROLE });
  }

  async close(): Promise<void> {
    await Promise.all([
      this.#stateless.close(),
      ...Array.from(this.#sessionsById.values(), ({ transport }) => transport.close()),
    ]);
  }

  /** To the clients of the 2026 revision that listen for changes. */
  readonly #publish = ({ method, params }: RpcMessage): void => {
    const { notify } = this.#stateless;
    if (method === "notifications/tools/list_changed") notify.toolsChanged();
    if (method === "notifications/prompts/list_changed") notify.promptsChanged();
    if (method === "notifications/resources/list_changed") notify.resourcesChanged();
    if (method === "notifications/resources/updated") notify.resourceUpdated(String(params?.uri));
  };

  async #route(request: Request): Promise<Response> {
    const id = request.headers.get("mcp-session-id");
    if (id === null)
      return (await isLegacyRequest(request)) ? this.#initialize(request) : this.#stateless.fetch(request);
    const session = this.#sessionsById.get(id);
    if (!session) return rpcError(404, "Session not found");
    this.#sessionsById.delete(id);
    this.#sessionsById.set(id, { ...session, usedAt: performance.now() });
    return session.transport.handleRequest(request);
  }

  async #initialize(request: Request): Promise<Response> {
    const [stalest] = this.#sessionsById.values();
    if (stalest && this.#sessionsById.size >= MAX_CLIENT_SESSIONS) {
      if (performance.now() - stalest.usedAt < IDLE_MS)
        return rpcError(429, `${MAX_CLIENT_SESSIONS} MCP sessions are open already`);
      await stalest.transport.close();
    }
    const id = randomUUID();
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: () => id,
      onsessioninitialized: () => void this.#sessionsById.set(id, { transport, usedAt: performance.now() }),
    });
    const server = await mcpServer(this.#driver, { inputRequests: this.#inputRequests, session: id });
    server.onclose = () => {
      this.#sessionsById.delete(id);
      this.#driver.leave(id);
    };
    await server.connect(transport);
    return transport.handleRequest(request);
  }
}

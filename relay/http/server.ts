import websocket from "@fastify/websocket";
import Fastify, { type FastifyInstance, type FastifyReply } from "fastify";
import { codeOf, messageOf } from "../../common/errors.ts";
import { within } from "../../common/wait.ts";
import { buildCard, CARD_PATH } from "../../protocol/card.ts";
import { OpError } from "../../protocol/errors.ts";
import { bearerOf, refuseBrowsers, refuseForeignHost, refuseForeignOrigin, tokensMatch } from "./access.ts";
import { cdpRoutes } from "./cdp-routes.ts";
import type { RouteContext } from "../ops/ops.ts";
import { opRoutes } from "./op-routes.ts";

/** Above the limit on commands, so that one a little too large gets an error and keeps its connection. */
const MAX_FRAME_BYTES = 256 * 1024 * 1024;
const CARD_TOOLS_MS = 20_000;

/** Fastify's own messages can quote the URL, which holds a token. */
function asOpError(error: unknown, context: RouteContext): OpError {
  if (error instanceof OpError) return error;
  const code = codeOf(error) ?? "";
  if (code === "FST_ERR_CTP_BODY_TOO_LARGE") {
    return new OpError("invalid_params", `the body is larger than the limit of ${context.limits.requestBytes} bytes`);
  }
  if (/^FST_ERR_(CTP|BAD_URL|MAX_PARAM)/.test(code)) return new OpError("invalid_params", "the request cannot be read");
  context.diagnostics.warn(`a request failed: ${messageOf(error)}`);
  return new OpError("extension_failed", "the relay failed; its diagnostics say how", "unknown");
}

function mcpRoute(app: FastifyInstance, { mcp, mcpTokens, isLoopback }: RouteContext): void {
  if (!mcp) return;
  app.all("/mcp", {
    // Taken over before Fastify reads the body, which the MCP transport does itself.
    async onRequest(request, reply) {
      if (isLoopback) refuseForeignHost(request.headers);
      const [bearer] = mcpTokens.filter(({ token }) => tokensMatch(bearerOf(request.headers), token));
      if (mcpTokens.length > 0 && !bearer) {
        throw new OpError("permission_denied", "/mcp needs the header Authorization: Bearer <MCP token>");
      }
      const endpoint = await mcp;
      reply.hijack();
      await endpoint.handle(request.raw, reply.raw, bearer?.role);
    },
    handler() {},
  });
}

export async function buildServer(context: RouteContext): Promise<FastifyInstance> {
  const sendError = (error: unknown, _request: unknown, reply: FastifyReply): void => {
    const known = asOpError(error, context);
    void reply.code(known.status).send(known.toBody());
  };
  const app = Fastify({
    bodyLimit: context.limits.requestBytes,
    requestTimeout: 120_000,
    forceCloseConnections: true,
    routerOptions: { ignoreTrailingSlash: true, ignoreDuplicateSlashes: true },
    frameworkErrors: sendError,
    // The ops are validated by `protocol`, so Fastify need not load its own compilers.
    schemaController: {
      compilersFactory: { buildValidator: () => () => () => true, buildSerializer: () => () => JSON.stringify },
    } as never,
  });
  await app.register(websocket, {
    options: { maxPayload: MAX_FRAME_BYTES, perMessageDeflate: false },
    errorHandler: (_error, socket) => socket.terminate(),
  });
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "string" }, (_request, body, done) => done(null, body));
  app.setErrorHandler(sendError);
  app.setNotFoundHandler((_request, reply) =>
    reply.code(404).send(new OpError("invalid_argument", "no such route").toBody()),
  );

  app.addHook("onRequest", async ({ headers, routeOptions }, reply) => {
    // A page that the browser is steered to here gets no origin of ours to act from.
    reply.header("content-security-policy", "sandbox").header("x-content-type-options", "nosniff");
    refuseForeignOrigin(headers);
    if (routeOptions.url === "/healthz") return;
    if (routeOptions.url !== CARD_PATH) refuseBrowsers(headers);
    await context.started;
    if (context.isStopping()) throw new OpError("device_unavailable", "the relay is stopping");
  });

  app.get("/healthz", async () => {
    if (!(await context.browser.answers())) throw new OpError("device_unavailable", "the browser does not answer");
    if (!context.journal.isWritable) throw new OpError("device_unavailable", "the log cannot be written");
    return { ok: true };
  });
  app.get(CARD_PATH, async () => {
    const tools = context.mcp?.then((endpoint) => endpoint.tools()).catch(() => []);
    return buildCard(context.name, tools ? await within(CARD_TOOLS_MS, tools, []) : []);
  });
  opRoutes(app, context);
  cdpRoutes(app, context);
  mcpRoute(app, context);
  return app;
}

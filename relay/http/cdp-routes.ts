import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { unescape as decodeLeniently } from "node:querystring";
import type { Protocol } from "devtools-protocol";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { messageOf } from "../../common/errors.ts";
import { isObject, type JsonObject } from "../../common/json.ts";
import { OpError } from "../../protocol/errors.ts";
import type { BrowserRun } from "../episode/live-browser.ts";
import type { Gate } from "../admission/rule.ts";
import { hostOf } from "./access.ts";
import { clientSocket } from "./client-socket.ts";
import type { RouteContext } from "../ops/ops.ts";
import type { User } from "../episode/users.ts";

type CdpRequest = FastifyRequest<{ Params: { token: string; id?: string } }>;

const BROWSER_ID = randomUUID();

export function cdpUrls(host: string, token: string): { http_url: string; ws_url: string } {
  return {
    http_url: `http://${host}/cdp/${token}`,
    ws_url: `ws://${host}/cdp/${token}/devtools/browser/${BROWSER_ID}`,
  };
}

/** The pipe cannot be asked for Chromium's own description of the protocol, so this is the published one. */
function publishedProtocol(): object {
  const load = createRequire(import.meta.url);
  const [browser, js] = ["browser", "js"].map(
    (part) => load(`devtools-protocol/json/${part}_protocol.json`) as { version: object; domains: object[] },
  );
  return { version: browser?.version, domains: [...(browser?.domains ?? []), ...(js?.domains ?? [])] };
}

/** What Chromium's debugging port serves, under each user's token. */
export function cdpRoutes(app: FastifyInstance, context: RouteContext): void {
  const { browser, connections, limits, diagnostics } = context;

  const userOf = ({ params }: CdpRequest): User => {
    const user = context.users.byToken(params.token);
    if (!user) throw new OpError("permission_denied", "this CDP address is not one that the relay gave out");
    return user;
  };
  const run = async (request: CdpRequest, method: string, params?: JsonObject): Promise<JsonObject> =>
    connections.runOne(userOf(request), await browser.running(), method, params);
  const hostFor = (request: CdpRequest): string => hostOf(request.headers, context.ownHost());
  const describe = (request: CdpRequest, target: Protocol.Target.TargetInfo): object => {
    const socket = `${hostFor(request)}/cdp/${request.params.token}/devtools/page/${target.targetId}`;
    const { targetId: id, title, type, url } = target;
    const devtoolsFrontendUrl = `devtools://devtools/bundled/inspector.html?ws=${socket}`;
    return { description: "", devtoolsFrontendUrl, id, title, type, url, webSocketDebuggerUrl: `ws://${socket}` };
  };
  const json = (path: string, handler: (request: CdpRequest, reply: FastifyReply) => unknown): void => {
    app.route<{ Params: { token: string } }>({
      method: ["GET", "PUT", "POST"],
      url: `/cdp/:token/json${path}`,
      handler,
    });
  };

  json("/version", async (request) => {
    const { token } = userOf(request);
    await browser.running();
    const { product, protocolVersion, userAgent = "", jsVersion, revision } = browser.version ?? {};
    return {
      Browser: product,
      "Protocol-Version": protocolVersion,
      "User-Agent": userAgent,
      "V8-Version": jsVersion,
      "WebKit-Version": `${/AppleWebKit\/(\S+)/.exec(userAgent)?.[1]} (${revision})`,
      webSocketDebuggerUrl: cdpUrls(hostFor(request), token).ws_url,
    };
  });

  json("/protocol", (request) => userOf(request) && publishedProtocol());

  for (const path of ["", "/list"]) {
    json(path, async (request) => {
      const { result } = await run(request, "Target.getTargets");
      const targets = (result as Protocol.Target.GetTargetsResponse | undefined)?.targetInfos ?? [];
      // Chromium lists the newest page first, and clients take the first.
      const age = (await browser.running()).tabs.all().map(({ id }) => id);
      return targets
        .sort((a, b) => age.indexOf(b.targetId) - age.indexOf(a.targetId))
        .map((target) => describe(request, target));
    });
  }

  json("/new", async (request, reply) => {
    userOf(request);
    if (request.method !== "PUT")
      return reply.code(405).send(`Using unsafe HTTP verb ${request.method} to invoke /json/new. Use PUT.`);
    const wanted = decodeLeniently(/\?([^&]*)/.exec(request.url)?.[1] ?? "");
    const url = URL.canParse(wanted) ? wanted : "about:blank";
    const { result, error } = await run(request, "Target.createTarget", { url });
    if (!isObject(result)) {
      const why = isObject(error) ? String(error.message) : "";
      throw new OpError(why.startsWith("Refused") ? "permission_denied" : "extension_failed", why);
    }
    const target = {
      targetId: String(result.targetId),
      title: "",
      type: "page",
      url,
      attached: false,
      canAccessOpener: false,
    };
    return describe(request, target);
  });

  for (const [path, method, done] of [
    ["/activate/:id", "Target.activateTarget", "Target activated"],
    ["/close/:id", "Target.closeTarget", "Target is closing"],
  ] as const) {
    json(path, async (request, reply) => {
      const { error } = await run(request, method, { targetId: request.params.id });
      return error ? reply.code(404).send("No such target id") : done;
    });
  }

  const admissions = new WeakMap<object, { user: User; running: BrowserRun; gate: Gate }>();
  for (const path of ["browser", "browser/:guid", "page/:id"]) {
    app.get<{ Params: { token: string; id?: string } }>(
      `/cdp/:token/devtools/${path}`,
      {
        websocket: true,
        async preHandler(request, reply) {
          const user = userOf(request);
          const running = await browser.running();
          const gate = await connections.admit(user, running);
          const targetId = request.params.id;
          if (targetId !== undefined && (await run(request, "Target.getTargetInfo", { targetId })).error) {
            return reply.code(404).send("No such target id");
          }
          admissions.set(request, { user, running, gate });
        },
      },
      (webSocket, request) => {
        const admission = admissions.get(request);
        if (!admission) return webSocket.terminate();
        const { user, running, gate } = admission;
        const tooSlow = (): void =>
          diagnostics.warn(`connection ${connection.id} fell ${limits.readerBacklogBytes} bytes behind and was closed`);
        const connection = connections.accept(
          user,
          running,
          gate,
          clientSocket(webSocket, request.raw.socket, limits, tooSlow),
        );
        webSocket.pause();
        webSocket.on("close", () => connection.close("disconnected"));
        webSocket.on("message", (bytes: Buffer) => {
          try {
            connection.receive(bytes);
          } catch (error) {
            diagnostics.warn(`connection ${connection.id} was closed after an internal error: ${messageOf(error)}`);
            connection.close("disconnected");
          }
        });
        connection
          .open(request.params.id)
          .catch(() => connection.close("tab_closed"))
          .finally(() => webSocket.resume());
      },
    );
  }
}

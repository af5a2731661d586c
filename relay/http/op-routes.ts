import { randomUUID } from "node:crypto";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { type JsonObject, mapValues, nestsDeeperThan, parseJson } from "../../common/json.ts";
import { OpError } from "../../protocol/errors.ts";
import {
  decodeRole,
  decodeToolCall,
  MAX_ROLE_LENGTH,
  ROLE_HEADER,
  readTraceparent,
  TOOL_CALL_HEADER,
} from "../../protocol/headers.ts";
import {
  DEFAULT_WITHIN_S,
  MAX_ARGS_BYTES,
  OPS,
  OPS_PATH,
  type Op,
  type OpRequest,
  type OpResponse,
} from "../../protocol/ops.ts";
import { findProblem } from "../../protocol/validate.ts";
import { bearerOf, hostOf, tokensMatch } from "./access.ts";
import { cdpUrls } from "./cdp-routes.ts";
import type { RouteContext } from "../ops/ops.ts";

const MAX_JSON_DEPTH = 100;

/** `user` is set when the bearer was that user's own token. */
type Handler<O extends Op> = (
  input: OpRequest<O>,
  request: FastifyRequest,
  user?: string,
) => OpResponse<O> | Promise<OpResponse<O>>;

function readInput(op: Op, request: FastifyRequest): unknown {
  const { method, request: schema } = OPS[op];
  const needsNothing = op === "pause" || op === "resume";
  // A query has no types, so its digits are a number and anything else is left to fail as a string.
  const input =
    method === "GET"
      ? mapValues(request.query as JsonObject, (value) =>
          typeof value === "string" && /^\d{1,15}$/.test(value) ? Number(value) : value,
        )
      : parseJson(
          (typeof request.body === "string" && request.body.replace(/^\uFEFF/, "")) || (needsNothing ? "{}" : ""),
        );
  if (input === undefined) throw new OpError("invalid_params", "the body is not valid JSON");
  const problem = nestsDeeperThan(input, MAX_JSON_DEPTH)
    ? `the body nests deeper than ${MAX_JSON_DEPTH}`
    : findProblem(schema, input);
  if (problem) throw new OpError("invalid_params", problem);
  return input;
}

function checkUser(named: string, bearer: string | undefined): void {
  if (bearer !== undefined && bearer !== named) throw new OpError("permission_denied", "this token is another user's");
}

function handlers(context: RouteContext): { [O in Op]: Handler<O> } {
  const { calls, users, journal, redactor } = context;
  return {
    cdp: ({ user, isolated }, { headers }) => {
      const { token } = users.register(user, isolated);
      return { ...cdpUrls(hostOf(headers, context.ownHost()), token), token };
    },
    "calls/begin": (input, { headers }, user) => {
      checkUser(input.user, user);
      const { tool, call = randomUUID(), ...header } = decodeToolCall(headers[TOOL_CALL_HEADER.toLowerCase()]);
      const role = decodeRole(headers[ROLE_HEADER.toLowerCase()]);
      const args = input.args ?? header.args ?? {};
      if (role.length > MAX_ROLE_LENGTH)
        throw new OpError("invalid_argument", `${ROLE_HEADER} is longer than ${MAX_ROLE_LENGTH} characters`);
      if (nestsDeeperThan(args, MAX_JSON_DEPTH))
        throw new OpError("invalid_argument", `the arguments nest deeper than ${MAX_JSON_DEPTH}`);
      if (Buffer.byteLength(JSON.stringify(args)) > MAX_ARGS_BYTES) {
        throw new OpError("invalid_params", `"args" is larger than ${MAX_ARGS_BYTES} bytes`);
      }
      const { acts = true, held = false, within_s: withinS = DEFAULT_WITHIN_S } = input;
      const traceparent = readTraceparent(input.traceparent ?? headers.traceparent);
      const { rule, decision, urls, require_log: requireLog } = input;
      const request = { user: input.user, role, tool, id: call, acts, args, held, withinS, traceparent };
      return { entry: calls.begin({ ...request, rule, decision, urls, requireLog }) };
    },
    "calls/activate": ({ entry, decision }, _request, user) => {
      calls.activate(entry, decision, user);
      return {};
    },
    "calls/end": async ({ entry, ...ending }, _request, user) => {
      const { downloads, lostScriptToPause, refusal } = await calls.end(entry, ending, user);
      return {
        ...(downloads.length > 0 && { downloads }),
        ...(lostScriptToPause && { paused: true }),
        ...(refusal && { refusal }),
      };
    },
    "calls/tabs": async (input, _request, bearer) => {
      checkUser(input.user, bearer);
      const user = users.byName(input.user) ?? { name: input.user, token: "", isolated: false };
      const urls = await context.connections.urlsFor(user, await context.browser.running());
      return { urls, ...(context.hosts && { hosts: context.hosts.patterns }) };
    },
    "calls/preview": async ({ entry, urls, meta }, _request, user) => {
      const args = await calls.preview(entry, user);
      return {
        urls: urls.map((url) => redactor.text(url)),
        meta: redactor.evidence(meta),
        args: redactor.evidence(args),
      };
    },
    pause: ({ note }) => ({ entry: context.stop.turn("pause", note) }),
    resume: ({ note }) => ({ entry: context.stop.turn("resume", note) }),
    log: ({ after = 0 }) => journal.page(after),
    record: () => ({
      tabs: (context.browser.current?.tabs.all() ?? []).map(({ id, urlForRecord: url = "", opener }) => ({
        id,
        url: redactor.text(url),
        ...(opener && { opener }),
      })),
      connections: context.connections.all().map(({ id, user }) => ({ connection: id, who: user })),
      calls: context.openCalls.all().map(({ entry, held, request: { user, role, tool, id } }) => ({
        entry: entry.seq,
        user,
        who: role,
        tool,
        call: id,
        held,
      })),
      head: journal.head,
      paused: context.stop.isPaused,
    }),
  };
}

/** browser/v1's ops. */
export function opRoutes(app: FastifyInstance, context: RouteContext): void {
  /** Gives the user that the request is confined to, if any. */
  const authorize = (op: string, { headers }: FastifyRequest): string | undefined => {
    const bearer = bearerOf(headers);
    if (context.controlToken === undefined || tokensMatch(bearer, context.controlToken)) return undefined;
    const user = op.startsWith("calls/") ? context.users.byToken(bearer) : undefined;
    if (user) return user.name;
    throw new OpError("permission_denied", "this needs the header Authorization: Bearer <control token>");
  };

  for (const [name, handler] of Object.entries(handlers(context))) {
    const op = name as Op;
    app.route({
      method: OPS[op].method,
      url: `${OPS_PATH}/${op}`,
      // Before the body is read.
      onRequest: async (request) => void authorize(op, request),
      handler: (request) =>
        (handler as Handler<Op>)(readInput(op, request) as OpRequest<Op>, request, authorize(op, request)),
    });
  }
  app.all("/agentenv/*", (request, reply) => {
    authorize("", request);
    reply.callNotFound();
  });
}

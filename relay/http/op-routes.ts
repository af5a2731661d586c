import type { FastifyInstance, FastifyRequest } from "fastify";
import { type JsonObject, mapValues, nestsDeeperThan, parseJson } from "../../common/json.ts";
import { OpError } from "../../protocol/errors.ts";
import { type Op, type OpRequest, OPS, OPS_PATH } from "../../protocol/ops.ts";
import { findProblem } from "../../protocol/validate.ts";
import type { Episode } from "../episode/episode.ts";
import { HANDLERS, MAX_JSON_DEPTH, type OpHandler } from "../ops/ops.ts";
import { bearerOf, hostOf, tokensMatch } from "./access.ts";
import { cdpUrls } from "./cdp-routes.ts";

function readInput(op: Op, request: FastifyRequest): unknown {
  const { method, request: schema } = OPS[op];
  const emptyBody = (): string => (findProblem(schema, {}) ? "" : "{}");
  // A query has no types, so its digits are a number and anything else is left to fail as a string.
  const input =
    method === "GET"
      ? mapValues(request.query as JsonObject, (value) =>
          typeof value === "string" && /^\d{1,15}$/.test(value) ? Number(value) : value,
        )
      : parseJson((typeof request.body === "string" && request.body.replace(/^\uFEFF/, "")) || emptyBody());
  if (input === undefined) throw new OpError("invalid_params", "the body is not valid JSON");
  const problem = nestsDeeperThan(input, MAX_JSON_DEPTH)
    ? `the body nests deeper than ${MAX_JSON_DEPTH}`
    : findProblem(schema, input);
  if (problem) throw new OpError("invalid_params", problem);
  return input;
}

/** A route for each of browser/v1's ops. With no `controlToken`, anyone may use them. */
export function opRoutes(app: FastifyInstance, episode: Episode, controlToken: string | undefined): void {
  /** Gives the user that the request is confined to, if any. */
  const authorize = (op: string, { headers }: FastifyRequest): string | undefined => {
    const bearer = bearerOf(headers);
    if (controlToken === undefined || tokensMatch(bearer, controlToken)) return undefined;
    const user = op.startsWith("calls/") ? episode.users.byToken(bearer) : undefined;
    if (user) return user.name;
    throw new OpError("permission_denied", "this needs the header Authorization: Bearer <control token>");
  };

  for (const [name, handler] of Object.entries(HANDLERS)) {
    const op = name as Op;
    app.route({
      method: OPS[op].method,
      url: `${OPS_PATH}/${op}`,
      // Before the body is read.
      onRequest: async (request) => void authorize(op, request),
      handler: (request) =>
        (handler as OpHandler<Op>)(episode, readInput(op, request) as OpRequest<Op>, {
          user: authorize(op, request),
          header: (header) => request.headers[header.toLowerCase()],
          cdpUrls: (token) => cdpUrls(hostOf(request.raw), token),
        }),
    });
  }
  app.all("/agentenv/*", (request, reply) => {
    authorize("", request);
    reply.callNotFound();
  });
}

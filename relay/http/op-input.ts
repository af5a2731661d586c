import type { FastifyRequest } from "fastify";
import { isObject, type JsonObject, mapValues, nestsDeeperThan, parseJson } from "../../common/json.ts";
import { BROWSER_OPS } from "../../protocol/browser-ops.ts";
import { OpError } from "../../protocol/errors.ts";
import { type Op, OPS } from "../../protocol/ops.ts";
import { locateProblem } from "../../protocol/schema-validation.ts";
import { MAX_JSON_DEPTH } from "../ops/logged-op.ts";

interface Shape {
  properties: Record<string, { type?: string } | undefined>;
  required?: string[];
}

export const bodyOf = ({ body }: FastifyRequest): string =>
  typeof body === "string" ? body.replace(/^\uFEFF/, "") : "";

/** Text where a number or a boolean is due. What does not convert is left to fail as text. */
function converted(value: unknown, type: string | undefined): unknown {
  if (typeof value !== "string") return value;
  if (type === "integer") return /^\d{1,15}$/.test(value) ? Number(value) : value;
  if (type !== "boolean") return value;
  return /^(true|1|yes|on)$/i.test(value) || (/^(false|0|no|off)$/i.test(value) ? false : value);
}

/** An op's input, or what is wrong with it. */
export function readInput(op: Op, request: FastifyRequest): JsonObject | OpError {
  const { method, request: schema } = OPS[op];
  const { properties, required = [] } = schema as Shape;
  const given = method === "GET" ? request.query : parseJson(bodyOf(request).trim() || "{}");
  if (given === undefined) return new OpError("invalid_params", "the body is not valid JSON");
  if (!isObject(given)) return new OpError("invalid_params", "the body must be an object");
  if (nestsDeeperThan(given, MAX_JSON_DEPTH))
    return new OpError("invalid_params", `the body nests deeper than ${MAX_JSON_DEPTH}`);

  const isAbsent = (key: string): boolean => given[key] === null && key in properties && !required.includes(key);
  const present = Object.fromEntries(Object.entries(given).filter(([key]) => !isAbsent(key)));
  // The ops of tabtrail 0.1 convert nothing in a body, and call every misfit `invalid_params`.
  const isLenient = op in BROWSER_OPS;
  const input =
    isLenient || method === "GET"
      ? mapValues(present, (value, key) => converted(value, properties[key]?.type))
      : present;
  const problem = locateProblem(schema, input);
  if (!problem) return input;
  const { path, keyword, message } = problem;
  const [field = ""] = path;
  const failedToConvert =
    keyword === "type" && typeof input[field] === "string" && properties[field]?.type === "boolean";
  const isOfParams = !isLenient || path.length === 0 || !Object.hasOwn(properties, field) || failedToConvert;
  return new OpError(isOfParams ? "invalid_params" : "invalid_argument", message);
}

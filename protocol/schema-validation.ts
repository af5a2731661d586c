import { Ajv, type ErrorObject } from "ajv";
import type Type from "typebox";
import { isList, isObject } from "../common/json.ts";

// `required` inside `oneOf` names properties that are declared beside it, which strictRequired cannot see.
// The schemas are our own, and checking them against JSON Schema's would cost each start 90 ms.
const ajv = new Ajv({
  strict: true,
  strictRequired: false,
  validateSchema: false,
  meta: false,
  code: { optimize: false },
});

export interface Problem {
  /** The keys that lead to it. */
  path: string[];
  /** Names fields and never their contents. */
  message: string;
  /** The JSON Schema keyword that failed. */
  keyword?: string;
}

export function describeProblem(all: ErrorObject[] | null | undefined): Problem {
  // A union reports an error for each branch. The deepest comes from the branch that the value was meant to fit.
  const errors = (all ?? []).filter((error) => !error.instancePath.endsWith("/via"));
  const [deepest] = errors.toSorted((a, b) => b.instancePath.length - a.instancePath.length);
  if (!deepest) return { path: [], message: "is not valid" };
  const { additionalProperty } = deepest.params as { additionalProperty?: string };
  const path = deepest.instancePath.split("/").slice(1);
  return {
    path: additionalProperty === undefined ? path : [...path, additionalProperty],
    message: describe(deepest),
    keyword: deepest.keyword,
  };
}

export function locateProblem(schema: Type.TSchema, value: unknown): Problem | undefined {
  const validate = ajv.compile(schema);
  return validate(value) ? undefined : describeProblem(validate.errors);
}

/** Says what is wrong with a value; `undefined` when it fits. */
export function findProblem(schema: Type.TSchema, value: unknown): string | undefined {
  return locateProblem(schema, value)?.message;
}

export function fits<S extends Type.TSchema>(schema: S, value: unknown): value is Type.Static<S> {
  return findProblem(schema, value) === undefined;
}

/** A copy of a schema for readers: every enum takes any string, because a newer writer may have added values. */
export function withOpenEnums<S extends Type.TSchema>(schema: S): S {
  // `via` stays closed, because it selects the branch of a union.
  const open = (key: string, node: unknown): unknown =>
    isObject(node) && (isList(node.enum) || (typeof node.const === "string" && key !== "via"))
      ? { type: "string" }
      : node;
  return JSON.parse(JSON.stringify(schema), open) as S;
}

function describe(error: ErrorObject): string {
  const path = error.instancePath.slice(1).replaceAll("/", ".");
  const field = (name: unknown): string => JSON.stringify((path ? `${path}.` : "") + String(name).slice(0, 64));
  const params = error.params as Record<string, unknown>;
  if (error.keyword === "required") return `missing field ${field(params.missingProperty)}`;
  if (error.keyword === "additionalProperties") return `unknown field ${field(params.additionalProperty)}`;
  const rule = error.keyword === "enum" ? `must be one of ${JSON.stringify(params.allowedValues)}` : error.message;
  return `${path ? JSON.stringify(path) : "the value"} ${rule}`;
}

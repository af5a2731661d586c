import { type CelInput, celEnv, isCelError, parse, plan } from "@bufbuild/cel";
import { strings } from "@bufbuild/cel/ext";
import { messageOf } from "../../common/errors.ts";
import { isList, isObject, type JsonObject } from "../../common/json.ts";
import { PolicyError, type PolicyRule } from "../../protocol/policy.ts";

export interface Facts {
  role: string;
  tool: string;
  args: JsonObject;
  acts: boolean;
  /** `undefined` when it could not be found out. A rule that needs it then cannot be evaluated. */
  url: string | undefined;
}

export interface Match {
  rule: string;
  effect: PolicyRule["then"];
  /** The rule could not be evaluated. CEL's own message is left out, since it can quote an argument. */
  failed?: true;
}

const ENVIRONMENT = celEnv({ funcs: strings });
const VARIABLES = ["role", "tool", "args", "acts", "url"];
const TYPE_NAMES = /^(bool|bytes|double|int|uint|string|strings|list|map|type|null_type|google)$/;

/** A slip such as `tol == "x"` would otherwise deny every call, and only once a run is under way. */
function unknownName(node: unknown, bound: readonly unknown[]): string | undefined {
  if (!isObject(node) && !isList(node)) return undefined;
  const { case: kind, value } = node as { case?: string; value?: JsonObject };
  const [name, called] = [String(value?.name), String(value?.function)];
  if (kind === "identExpr" && !bound.includes(name) && !TYPE_NAMES.test(name))
    return `it uses ${name}, which is not among ${VARIABLES.join(", ")}`;
  const isKnown = [called, `strings.${called}`].some((each) => ENVIRONMENT.funcs.find(each));
  if (kind === "callExpr" && /^[a-z]\w*$/i.test(called) && !isKnown) return `it calls ${called}, which is no function`;
  const inner = kind === "comprehensionExpr" ? [...bound, value?.iterVar, value?.iterVar2, value?.accuVar] : bound;
  return Object.values(node)
    .map((child) => unknownName(child, inner))
    .find(Boolean);
}

/** As maps, since CEL takes an object with a `$typeName`, which an agent could send, for a protobuf message. */
function celValue(value: unknown): CelInput {
  if (isList(value)) return value.map(celValue);
  return isObject(value)
    ? new Map(Object.entries(value).map(([key, child]) => [key, celValue(child)]))
    : (value as CelInput);
}

/** Gives the function that finds the first rule to match. Throws a `PolicyError`. */
export function compileRules(rules: readonly PolicyRule[]): (facts: Facts) => Match | undefined {
  const compiled = rules.map(({ name, when, then: effect }, index) => {
    if (rules.findIndex((other) => other.name === name) < index)
      throw new PolicyError(["rules", index, "name"], `two rules are named ${JSON.stringify(name)}`);
    try {
      const parsed = parse(when);
      const problem = unknownName(parsed.expr, VARIABLES);
      if (problem) throw new Error(problem);
      return { name, effect, evaluate: plan(ENVIRONMENT, parsed) };
    } catch (error) {
      const why = messageOf(error).replace(/^<input>:\d+:(\d+)/, "at its character $1");
      throw new PolicyError(["rules", index, "when"], `the "when" of rule ${JSON.stringify(name)}: ${why}`);
    }
  });
  return ({ url, args, ...facts }) => {
    const bindings = { ...facts, args: celValue(args), ...(url !== undefined && { url }) };
    for (const { name: rule, effect, evaluate } of compiled) {
      const result = evaluate(bindings);
      if (result === true) return { rule, effect };
      if (isCelError(result) || result !== false) return { rule, effect: "deny", failed: true };
    }
    return undefined;
  };
}

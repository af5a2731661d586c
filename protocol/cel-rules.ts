import { type CelInput, celEnv, isCelError, parse, plan } from "@bufbuild/cel";
import { strings } from "@bufbuild/cel/ext";
import { messageOf } from "../common/errors.ts";
import { isList, isObject, type JsonObject } from "../common/json.ts";
import { isWrite, type RequestLine } from "./request-line-schema.ts";
import { REDACTED } from "./redact/redacted-marker.ts";
import { PolicyError, type PolicyRule, type RequestRule } from "./policy.ts";

export interface CallFacts {
  role: string;
  tool: string;
  args: JsonObject;
  acts: boolean;
  /** `undefined` when it could not be found out. A rule that needs it then cannot be evaluated. */
  url: string | undefined;
}

export interface Match<Effect = RequestRule["then"]> {
  rule: string;
  effect: Effect;
  /** The rule could not be evaluated. CEL's own message is left out, since it can quote an argument. */
  failed?: true;
}

const ENVIRONMENT = celEnv({ funcs: strings });
const VARIABLES = {
  rules: ["role", "tool", "args", "acts", "url"],
  requests: ["method", "url", "host", "path", "body", "role", "tool"],
};
const TYPE_NAMES = /^(bool|bytes|double|int|uint|string|strings|list|map|type|null_type|google)$/;

/** A slip such as `tol == "x"` would otherwise deny every call, and only once a run is under way. */
function unknownName(node: unknown, known: readonly string[], bound: readonly unknown[] = known): string | undefined {
  if (!isObject(node) && !isList(node)) return undefined;
  const { case: kind, value } = node as { case?: string; value?: JsonObject };
  const [name, called] = [String(value?.name), String(value?.function)];
  if (kind === "identExpr" && !bound.includes(name) && !TYPE_NAMES.test(name))
    return `it uses ${name}, which is not among ${known.join(", ")}`;
  const isKnown = [called, `strings.${called}`].some((each) => ENVIRONMENT.funcs.find(each));
  if (kind === "callExpr" && /^[a-z]\w*$/i.test(called) && !isKnown) return `it calls ${called}, which is no function`;
  const inner = kind === "comprehensionExpr" ? [...bound, value?.iterVar, value?.iterVar2, value?.accuVar] : bound;
  return Object.values(node)
    .map((child) => unknownName(child, known, inner))
    .find(Boolean);
}

/** As maps, since CEL takes an object with a `$typeName`, which an agent could send, for a protobuf message. */
function celValue(value: unknown): CelInput {
  if (isList(value)) return value.map(celValue);
  return isObject(value)
    ? new Map(Object.entries(value).map(([key, child]) => [key, celValue(child)]))
    : (value as CelInput);
}

/** A variable that is `undefined` is not known, and a rule that needs it cannot be evaluated. Throws a `PolicyError`. */
function compile<Effect>(
  section: keyof typeof VARIABLES,
  rules: readonly { name: string; when: string; then: Effect }[],
): (facts: JsonObject) => Match<Effect | "deny"> | undefined {
  const compiled = rules.map(({ name, when, then: effect }, index) => {
    if (rules.findIndex((other) => other.name === name) < index)
      throw new PolicyError([section, index, "name"], `two rules are named ${JSON.stringify(name)}`);
    try {
      const parsed = parse(when);
      const problem = unknownName(parsed.expr, VARIABLES[section]);
      if (problem) throw new Error(problem);
      return { name, effect, evaluate: plan(ENVIRONMENT, parsed) };
    } catch (error) {
      const why = messageOf(error).replace(/^<input>:\d+:(\d+)/, "at its character $1");
      throw new PolicyError([section, index, "when"], `the "when" of rule ${JSON.stringify(name)}: ${why}`);
    }
  });
  return (facts) => {
    const known = Object.entries(facts).filter(([, value]) => value !== undefined);
    const bindings = Object.fromEntries(known.map(([name, value]) => [name, celValue(value)]));
    for (const { name: rule, effect, evaluate } of compiled) {
      const result = evaluate(bindings);
      if (result === true) return { rule, effect };
      if (isCelError(result) || result !== false) return { rule, effect: "deny", failed: true };
    }
    return undefined;
  };
}

/** Gives the function that finds the first rule to match a call. */
export function compileRules(
  rules: readonly PolicyRule[],
): (facts: CallFacts) => Match<PolicyRule["then"]> | undefined {
  const firstMatch = compile("rules", rules);
  return (facts) => firstMatch({ ...facts });
}

export interface RequestRules {
  /** With no `caller`, the call is not known. Without `hasBody`, a line that has none may have had one. */
  judge(request: RequestLine, caller?: { role: string; tool: string }, hasBody?: boolean): Match | undefined;
  named(name: string): RequestRule | undefined;
}

export function compileRequestRules(rules: readonly RequestRule[]): RequestRules {
  const stray = rules.findIndex((rule) => rule.response && rule.then !== "stub");
  if (stray >= 0) throw new PolicyError(["requests", stray, "response"], '"response" goes with "then: stub" alone');
  const firstMatch = compile("requests", rules);
  return {
    named: (name) => rules.find((rule) => rule.name === name),
    judge({ method, url, body }, caller, hasBody = true) {
      const { host, pathname } = URL.parse(url) ?? {};
      // A server reads %64elete as delete.
      const path = pathname?.replace(/%([46][1-9a-f]|[57][\da]|3\d|2[de]|5f|7e)/gi, (escape) =>
        decodeURIComponent(escape),
      );
      const text = body ? (body.cut ? undefined : body.text) : hasBody || !isWrite(method) ? "" : undefined;
      const known = url.endsWith(`${host}/${REDACTED}`) ? {} : { url, path };
      return firstMatch({ method, ...known, host, body: text, role: caller?.role, tool: caller?.tool });
    },
  };
}

import type { Tool } from "@modelcontextprotocol/client";
import { type Policy, PolicyError, PolicySchema } from "../../protocol/policy.ts";
import type { CallFacts, compileRules, Match } from "../../protocol/cel-rules.ts";
import { isPageTool } from "../../protocol/known-tools.ts";
import { locateProblem } from "../../protocol/schema-validation.ts";
import { checkArguments } from "./validate-arguments.ts";

export type Ruling =
  | { effect: "invalid"; why: string; rule?: undefined }
  | { effect: "deny"; why: string; rule: string }
  | { effect: "ask"; rule: string; urls: string[] }
  | { effect: "allow"; rule?: string | undefined; urls?: string[] | undefined };

/** What the policy has to find out about a call. Each is asked for only when it is needed. */
export interface Surroundings {
  tools(): Promise<Tool[]>;
  /** The pages that the call may be about: one when that is known. `undefined` when nothing is. */
  urls(): Promise<string[] | undefined>;
}

/** The `rule` of a call that its role does not hold the tool for. */
const ROLES_RULE = "roles";
/** Only `hosts` has a pattern in the schema. */
const HOST_HINT = "must be a host such as shop.test, *.cdn.test or localhost:8080, with no scheme or path";
const STRICTEST_FIRST = ["deny", "ask", "allow"];

const CEL_STRING = /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'/g;

/** A selector such as `[role=button]` in a string is no use of the variable. */
const readsRole = (when: string): boolean => /(?<![\w.])role\b/.test(when.replace(CEL_STRING, '""'));

/** A policy's `roles` and `rules`. Its `hosts` and `requests` are the relay's to enforce. */
export class ToolPolicy {
  /** The policy tells roles apart, and does not trust the role that a caller claims. */
  readonly needsBoundRoles: boolean;
  readonly #toolsByRole: Map<string, string[]> | undefined;
  readonly #usesUrl: boolean;
  readonly #firstMatch: ReturnType<typeof compileRules> | undefined;

  private constructor(policy: Policy, firstMatch: ReturnType<typeof compileRules> | undefined) {
    const { roles, rules = [], requests = [] } = policy;
    const usesRole = roles !== undefined || [...rules, ...requests].some(({ when }) => readsRole(when));
    this.needsBoundRoles = usesRole && !policy.trust_claimed_roles;
    this.#toolsByRole = roles && new Map(Object.entries(roles));
    this.#usesUrl = rules.some(({ when }) => /(?<![\w.])url\b/.test(when));
    this.#firstMatch = firstMatch;
  }

  /** Throws a `PolicyError`. CEL is loaded when there are rules. */
  static async compile(policy: unknown): Promise<ToolPolicy> {
    const problem = locateProblem(PolicySchema, policy);
    if (problem?.keyword === "pattern") throw new PolicyError(problem.path, `"${problem.path.join(".")}" ${HOST_HINT}`);
    if (problem) throw new PolicyError(problem.path, problem.message);
    const { rules = [], requests = [] } = policy as Policy;
    const cel = rules.length + requests.length > 0 ? await import("../../protocol/cel-rules.ts") : undefined;
    // The relay applies these, and a mistake in one should stop the start with its line.
    cel?.compileRequestRules(requests);
    return new ToolPolicy(policy as Policy, rules.length > 0 ? cel?.compileRules(rules) : undefined);
  }

  /** What the roles and the rules make of a call whose page is known. */
  firstMatch(facts: CallFacts): Match | undefined {
    return this.holds(facts.role, facts.tool) ? this.#firstMatch?.(facts) : { rule: ROLES_RULE, effect: "deny" };
  }

  holds(role: string, tool: string): boolean {
    const fits = (name: string): boolean => (name.endsWith("*") ? tool.startsWith(name.slice(0, -1)) : tool === name);
    return !this.#toolsByRole || (this.#toolsByRole.get(role)?.some(fits) ?? false);
  }

  async judge(call: Omit<CallFacts, "url">, around: Surroundings): Promise<Ruling> {
    const { role, tool } = call;
    // To this role there is no such tool, and so no schema to check its arguments by.
    if (!this.holds(role, tool))
      return {
        effect: "deny",
        rule: ROLES_RULE,
        why: `the policy's "roles" do not give it to ${JSON.stringify(role)}`,
      };
    const offered = (await around.tools()).find(({ name }) => name === tool);
    // A page may have registered its tool since the last listing.
    if (!offered && !isPageTool(tool)) return { effect: "invalid", why: "there is no such tool" };
    const { args, problem } = offered ? checkArguments(offered, call.args) : { args: call.args, problem: undefined };
    if (problem) return { effect: "invalid", why: `its arguments are not valid: ${problem}` };
    if (!this.#firstMatch) return { effect: "allow" };

    const urls = await around.urls();
    const matches = (urls ?? [undefined]).flatMap((url) => this.#firstMatch?.({ ...call, args, url }) ?? []);
    const [match] = matches.sort((a, b) => STRICTEST_FIRST.indexOf(a.effect) - STRICTEST_FIRST.indexOf(b.effect));
    if (!match || match.effect === "allow")
      return { effect: "allow", rule: match?.rule, urls: this.#usesUrl ? urls : undefined };
    const { rule, effect, failed } = match;
    if (effect === "ask") return { effect, rule, urls: urls ?? [] };
    return {
      effect,
      rule,
      why: `rule ${JSON.stringify(rule)} ${failed ? "could not be evaluated, which denies" : "denies it"}`,
    };
  }
}

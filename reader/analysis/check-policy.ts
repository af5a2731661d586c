import { isObject } from "../../common/json.ts";
import type { HostList } from "../../protocol/policy.ts";
import type { CallFacts, Match, RequestRules } from "../../protocol/cel-rules.ts";
import type { ReadOptions } from "../log/merge-entries.ts";
import { describeCall } from "../log/describe-lines.ts";
import { showText } from "../log/line-types-and-guards.ts";
import { hasRequests, requestBatches } from "../log/requests.ts";
import { openSource } from "../log/open-log-source.ts";
import { readSteps } from "./read-steps.ts";

export interface CheckedRules {
  call(facts: CallFacts): Match | undefined;
  requests: RequestRules | undefined;
  hosts: HostList | undefined;
}

/** A call or a request that a policy would not have let go as it went. */
export interface Stopped {
  episode: number;
  /** The call's entry. `null` for a request that the page sent by itself. */
  call: number | null;
  what: string;
  rule: string;
  effect: Match["effect"];
  /** The rule could not be evaluated on what the log has, which denies. */
  unevaluated?: true;
}

export interface CheckResult {
  stopped: Stopped[];
  unlisted: number;
  /** What the run has of its requests. A rule cannot match one that is not on record. */
  requests: "all" | "writes" | "none";
}

const MAX_LISTED = 10_000;
const HOSTS_RULE: Match = { rule: "hosts", effect: "deny" };

/** Applies a policy to a finished run. */
export async function checkRun(path: string, rules: CheckedRules, options: ReadOptions = {}): Promise<CheckResult> {
  const { folder } = await openSource(path, options);
  const result: CheckResult = { stopped: [], unlisted: 0, requests: hasRequests(folder) ? "all" : "none" };
  const episodes = [{ episode: options.episode ?? 1, ms: 0 }];
  const callersBySeq = new Map<number, { role: string; tool: string }>();
  let endMs = Number.POSITIVE_INFINITY;
  const note = (match: Match | undefined, ms: number, call: number | null, what: string): void => {
    if (!match || match.effect === "allow") return;
    const { rule, effect, failed } = match;
    const episode = episodes.findLast((each) => each.ms <= ms)?.episode;
    if (episode === undefined || ms >= endMs) return;
    if (result.stopped.length >= MAX_LISTED) result.unlisted++;
    else result.stopped.push({ episode, call, what, rule, effect, ...(failed && { unevaluated: true }) });
  };

  for await (const step of readSteps(path, options)) {
    const { seq, at, reset, start, stop } = step.line;
    if (start?.requests === "writes" && result.requests !== "none") result.requests = "writes";
    if (reset && start) episodes.length = 0;
    if (reset && stop) endMs = Date.parse(at);
    else if (reset) episodes.push({ episode: reset.episode ?? episodes.length + 1, ms: Date.parse(at) });
    if (step.kind !== "call" || step.line.action.human) continue;
    const { action } = step.line;
    const caller = { role: showText(action.who), tool: showText(action.tool) };
    callersBySeq.set(seq, caller);
    // A policy sees the page that a call begins on, and the call's line has the one that it ends on.
    const url =
      step.commands.find((command) => command.action.tab === action.tab && command.action.url)?.action.url ??
      action.url;
    const facts = {
      ...caller,
      acts: action.acts !== false,
      args: isObject(action.args) ? action.args : {},
      url: url && showText(url),
    };
    note(rules.call(facts), Date.parse(at), seq, describeCall(action));
  }
  for await (const batch of requestBatches(folder, options)) {
    for (const request of batch) {
      const [only, ...others] = [request.for ?? request.during ?? []].flat();
      const caller =
        only === undefined ? { role: "", tool: "" } : others.length === 0 ? callersBySeq.get(only) : undefined;
      // Without --network a write's body is not on record, which is not the same as its having none.
      const hasBody = result.requests === "all" || request.rule !== undefined;
      const match =
        rules.hosts?.allows(request.url) === false ? HOSTS_RULE : rules.requests?.judge(request, caller, hasBody);
      note(match, Date.parse(request.at), only ?? null, `${request.method} ${request.url}`);
    }
  }
  result.stopped.sort((a, b) => a.episode - b.episode || (a.call ?? 0) - (b.call ?? 0));
  return result;
}

import type { JsonObject } from "../../common/json.ts";
import { printableJson } from "../../common/printable.ts";
import type { Decision } from "../../protocol/log-line-schemas.ts";
import { MAX_QUESTION, type OpResponse } from "../../protocol/ops.ts";
import { elementsOf } from "../../protocol/snapshot.ts";

export type Answer = Extract<Decision, "approved" | "declined" | "cancelled" | "not_asked">;
/** Puts a question to a person. `signal` says that the answer is no longer wanted. */
export type Ask = (question: string, signal: AbortSignal) => Promise<Answer>;

export const DEFAULT_APPROVAL_S = 270;

export interface Proposal extends OpResponse<"calls/preview"> {
  role: string;
  tool: string;
  rule: string;
}

/** Each value is JSON on a line of its own, so that an agent's text cannot pass for ours. */
function questionOf({ role, tool, rule, urls, args, meta }: Proposal): string {
  const page =
    urls.length === 0 ? "(not known)" : `${urls.length > 1 ? "one of " : ""}${urls.map(printableJson).join(", ")}`;
  return [
    `Role ${printableJson(role)} wants to run ${printableJson(tool)}. Rule ${printableJson(rule)} asks for your approval.`,
    `Page: ${page}`,
    ...elementsOf(meta).map(
      ({ target, role: kind, name }) =>
        `The page calls ${printableJson(target)} a ${kind} named ${printableJson(name)}`,
    ),
    `Arguments: ${printableJson(args)}`,
    ...(hasWithheld(args) ? ["Text that may be secret is shown by its length."] : []),
  ].join("\n");
}

const hasWithheld = (args: JsonObject): boolean => /\{"length":\d+\}/.test(JSON.stringify(args));

export interface Approval {
  decision: Answer | "timed_out";
  /** For every decision but `approved`. */
  why?: string;
}

/** Asks once. Any answer but yes denies the call. */
export async function seekApproval(
  proposal: Proposal,
  ask: Ask | undefined,
  timeoutMs: number,
  stop: AbortSignal,
): Promise<Approval> {
  const needs = `rule ${JSON.stringify(proposal.rule)} needs a person's approval, and`;
  const question = questionOf(proposal);
  if (question.length > MAX_QUESTION)
    return { decision: "not_asked", why: `${needs} nobody was asked: its arguments are too long to show` };

  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort("timeout"), timeoutMs);
  const signal = AbortSignal.any([stop, timeout.signal]);
  const decision = await new Promise<Approval["decision"]>((resolve) => {
    const giveUp = (): void => resolve(signal.reason === "timeout" ? "timed_out" : "cancelled");
    if (signal.aborted) return giveUp();
    signal.addEventListener("abort", giveUp);
    if (ask) ask(question, signal).then(resolve, giveUp);
    else resolve("not_asked");
  }).finally(() => clearTimeout(timer));
  if (decision === "approved") return { decision };
  const outcomes = {
    declined: "they declined",
    cancelled: "the question was cancelled without an answer",
    timed_out: "no answer came in time",
    not_asked: "nobody was asked: this client does not support elicitation, and nobody has /live open",
  };
  return { decision, why: `${needs} ${outcomes[decision]}` };
}

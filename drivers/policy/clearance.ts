import { messageOf } from "../../common/errors.ts";
import type { JsonObject } from "../../common/json.ts";
import { ignore } from "../../common/wait.ts";
import type { BeginRequest } from "../../protocol/client.ts";
import type { ElementNote } from "../../protocol/snapshot.ts";
import type { BackendSession } from "../backend/backend.ts";
import type { Ending } from "../brackets.ts";
import type { Lane } from "../lanes.ts";
import { type Ask, seekApproval } from "./approval.ts";
import type { ToolPolicy, Verdict } from "./tool-policy.ts";

export interface ClearanceParts {
  policy: ToolPolicy;
  relay: Lane["relay"];
  user: string;
  /** Rejects when the call is given up on. */
  session: () => Promise<BackendSession>;
  approvalMs: number;
}

/** What a call's begin says of its verdict. Unless it may go at once, it takes no credit. */
export function onRecord(verdict: Verdict | undefined): Pick<BeginRequest, "held" | "rule" | "decision" | "urls"> {
  if (!verdict) return {};
  const { effect, rule } = verdict;
  const urls = "urls" in verdict && verdict.urls?.length ? verdict.urls : undefined;
  if (effect === "allow") return { rule, urls, decision: rule === undefined ? undefined : "allowed" };
  return { held: true, rule, urls, decision: effect === "deny" ? "denied" : undefined };
}

/** One call's way through the policy: a verdict before its entry is written, and a decision before it acts. */
export class Clearance {
  readonly #parts: ClearanceParts;
  readonly #call: { role: string; tool: string; args: JsonObject; acts: boolean };

  constructor(parts: ClearanceParts, call: { role: string; tool: string; args: JsonObject; acts: boolean }) {
    this.#parts = parts;
    this.#call = call;
  }

  /** Sends no command to the browser. */
  async verdict(): Promise<Verdict> {
    const { policy, session } = this.#parts;
    try {
      return await policy.judge(this.#call, { tools: async () => (await session()).tools(), urls: () => this.#urls() });
    } catch (error) {
      return { effect: "invalid", why: `it could not be checked against the policy: ${messageOf(error)}` };
    }
  }

  /** Gives how the call ends if it may not go. `elements` gets those that it names. */
  async decide(
    verdict: Verdict,
    entry: number,
    elements: ElementNote[],
    ask: Ask | undefined,
    stop: AbortSignal,
  ): Promise<Ending | undefined> {
    if (verdict.effect === "allow") return undefined;
    if (verdict.effect === "invalid") return { ok: false, error: verdict.why };
    const refused = { ok: false, reason: "refused" } as const;
    if (verdict.effect === "deny") return { ...refused, error: verdict.why };

    const { relay, session, approvalMs } = this.#parts;
    const { role, tool, args } = this.#call;
    const { rule, urls } = verdict;
    let ending: Ending = { ...refused, decision: "not_asked" };
    try {
      elements.push(...(await session()).describe(args));
      const preview = await relay.preview({ entry, urls, meta: { elements } });
      const { decision, why } = await seekApproval({ role, tool, rule, ...preview }, ask, approvalMs, stop);
      ending = { ...refused, decision };
      if (why) return { ...ending, error: why };
      // Minutes may have passed, and the tab may be on another page.
      const now = await this.verdict();
      if (now.effect !== "allow" && (now.effect !== "ask" || now.rule !== rule))
        return {
          ...ending,
          error: `it was approved, but ${"why" in now ? now.why : `rule ${JSON.stringify(now.rule)} asks anew`} as things stand now`,
        };
      // A call that says where it is going does the same from any page.
      const hasMoved = args.url === undefined && (await this.#urls())?.some((url) => !urls.includes(url));
      if (hasMoved) return { ...ending, error: "it was approved, but the tab has since left the page that was shown" };
      await relay.activate(entry, decision);
      elements.length = 0;
      return undefined;
    } catch (error) {
      return { ...ending, error: messageOf(error) };
    }
  }

  async #urls(): Promise<string[] | undefined> {
    const { relay, user, session } = this.#parts;
    const current = await (await session()).currentUrl?.().catch(ignore);
    const open = current === undefined ? (await relay.tabs(user).catch(ignore))?.urls : [current];
    return open?.length === 0 ? ["about:blank"] : open;
  }
}

import { messageOf } from "../../common/errors.ts";
import type { JsonObject } from "../../common/json.ts";
import { ignore } from "../../common/promise-helpers.ts";
import type { BeginRequest } from "../../protocol/client.ts";
import type { ElementNote } from "../../protocol/snapshot.ts";
import type { BackendSession } from "../backend/backend-interface.ts";
import type { CallEnd } from "../call-begin-end.ts";
import type { CdpUser } from "../cdp-users.ts";
import { type Ask, seekApproval } from "./approval.ts";
import type { ToolPolicy, Ruling } from "./tool-policy.ts";

export interface PolicyCheckParts {
  policy: ToolPolicy;
  relay: CdpUser["relay"];
  user: string;
  /** Rejects when the call is given up on. */
  session: () => Promise<BackendSession>;
  approvalMs: number;
}

/** The fields that a ruling adds to `calls/begin`. A call that may not run yet is `held`, and takes no credit. */
export function beginFieldsOf(ruling: Ruling | undefined): Pick<BeginRequest, "held" | "rule" | "decision" | "urls"> {
  if (!ruling) return {};
  const { effect, rule } = ruling;
  const urls = "urls" in ruling && ruling.urls?.length ? ruling.urls : undefined;
  if (effect === "allow") return { rule, urls, decision: rule === undefined ? undefined : "allowed" };
  return { held: true, rule, urls, decision: effect === "deny" ? "denied" : undefined };
}

/** One call's way through the policy: a ruling before its entry is written, and a decision before it acts. */
export class PolicyCheck {
  readonly #parts: PolicyCheckParts;
  readonly #call: { role: string; tool: string; args: JsonObject; acts: boolean };

  constructor(parts: PolicyCheckParts, call: { role: string; tool: string; args: JsonObject; acts: boolean }) {
    this.#parts = parts;
    this.#call = call;
  }

  /** Sends no command to the browser. */
  async ruling(): Promise<Ruling> {
    const { policy, session } = this.#parts;
    try {
      return await policy.judge(this.#call, { tools: async () => (await session()).tools(), urls: () => this.#urls() });
    } catch (error) {
      return { effect: "invalid", why: `it could not be checked against the policy: ${messageOf(error)}` };
    }
  }

  /** Returns the call's end if it may not run. The elements that the call names are added to `elements`. */
  async decide(
    ruling: Ruling,
    entry: number,
    elements: ElementNote[],
    ask: Ask | undefined,
    stop: AbortSignal,
  ): Promise<CallEnd | undefined> {
    if (ruling.effect === "allow") return undefined;
    if (ruling.effect === "invalid") return { ok: false, error: ruling.why };
    const refused = { ok: false, reason: "refused" } as const;
    if (ruling.effect === "deny") return { ...refused, error: ruling.why };

    const { relay, session, approvalMs } = this.#parts;
    const { role, tool, args } = this.#call;
    const { rule, urls } = ruling;
    let ending: CallEnd = { ...refused, decision: "not_asked" };
    try {
      elements.push(...(await session()).describe(args));
      const preview = await relay.preview({ entry, urls, meta: { elements } });
      const { decision, why } = await seekApproval({ role, tool, rule, ...preview }, ask, approvalMs, stop);
      ending = { ...refused, decision };
      if (why) return { ...ending, error: why };
      // Minutes may have passed, and the tab may be on another page.
      const now = await this.ruling();
      if (now.effect !== "allow" && (now.effect !== "ask" || now.rule !== rule))
        return {
          ...ending,
          error: `it was approved, but ${"why" in now ? now.why : `rule ${JSON.stringify(now.rule)} asks anew`} as things stand now`,
        };
      // A call with a `url` argument does the same from any page, so it may run even if the tab has moved.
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

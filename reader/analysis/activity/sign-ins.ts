import type { Cause } from "./cause.ts";
import { firstLate, groupBy, type Placed } from "./bounded-lists.ts";
import type { CallNote, NavigationNote, RequestNote } from "./entry-notes.ts";

/** A password's entry and what came next on its tab. The log cannot say whether the site accepted it. */
export interface SignIn {
  /** `withheld` is the weaker: the log names no secret fields, and this call's typed text is not on record. */
  evidence: "password" | "withheld";
  call: number;
  words: string;
  /** The page that it was typed on; `null` when the log does not say. */
  url: string | null;
  sent: { method: string; url: string; status: number | null; cause: Cause } | null;
  /** `null` when the tab stayed where it was. */
  landed: { url: string; failed: boolean; cause: Cause } | null;
}

interface Trail {
  calls: readonly Placed<CallNote>[];
  navigations: readonly Placed<NavigationNote>[];
  requests: readonly Placed<RequestNote>[];
  /** The run goes on past these notes. */
  isCutShort: boolean;
}

/** How many acting calls may lie between a password and its outcome: a box to tick, a banner, the button. */
const REACH = 5;
const NEVER = { order: Number.POSITIVE_INFINITY, ms: Number.POSITIVE_INFINITY };

function onOneTab({ calls, navigations, requests, isCutShort }: Trail, evidence: SignIn["evidence"]): SignIn[] {
  const signIns: SignIn[] = [];
  let first: Placed<CallNote> | undefined;
  for (const [index, call] of calls.entries()) {
    if (call.typed !== evidence) continue;
    const following = calls.slice(index + 1, index + 2 + REACH);
    const end = following.find(({ typed }) => typed === evidence) ?? following[REACH] ?? NEVER;
    const place = firstLate(navigations, ({ order }) => order > call.order);
    const next = navigations[place];
    const move = next && next.order < end.order ? next : undefined;
    if (isCutShort && end === NEVER && !move) continue;

    const candidates = requests.slice(
      firstLate(requests, ({ order }) => order >= call.ms),
      firstLate(requests, ({ order }) => order > (move ?? end).ms),
    );
    // The page's own requests may be background polling, so one counts only if a secret was redacted from it.
    const credited = candidates.filter(({ cause }) => cause.by !== "page");
    // A page may check the password as it is typed. The sign-in is the request of the call that then moved the tab.
    const mover = move?.cause.by === "call" ? move.cause.call : undefined;
    const moving = credited.filter(({ cause }) => cause.by === "call" && cause.call === mover);
    const sent = [...moving, ...credited, ...candidates].find(({ hasSecret }) => hasSecret) ?? credited[0];

    // A password typed key by key, or typed again to confirm it, is one entry.
    first ??= call;
    if (!sent && !move && end === following[0]) continue;

    // After the form is sent, a navigation by a later call is not the sign-in's outcome.
    const sender = sent?.cause.by === "call" ? sent.cause.call : undefined;
    const afterSending = (sent && following.find(({ ms }) => ms > sent.order)) ?? NEVER;
    const isOutcome = move?.cause.by === "call" && move.cause.call === sender;
    const landed = move && (isOutcome || move.order < afterSending.order) ? move : undefined;
    if (first.isSelected || call.isSelected) {
      // A call's own URL is that of its end, so it is another page's when the call also sent the form.
      const hasLeft = move !== undefined && move.order < (following[0] ?? NEVER).order && move.url === call.url;
      signIns.push({
        evidence,
        call: first.order,
        words: first.words,
        url: (hasLeft ? navigations[place - 1]?.url : call.url) || null,
        sent: sent ? { method: sent.method, url: sent.url, status: sent.status, cause: sent.cause } : null,
        landed: landed ? { url: landed.url, failed: landed.failed, cause: landed.cause } : null,
      });
    }
    first = undefined;
  }
  return signIns;
}

export function signInsOf({ calls, navigations, requests, isCutShort }: Trail, evidence: SignIn["evidence"]): SignIn[] {
  const tabOf = ({ tab }: { tab: string }): string => tab;
  const [navigationsByTab, requestsByTab] = [groupBy(navigations, tabOf), groupBy(requests, tabOf)];
  return [...groupBy(calls, tabOf)]
    .flatMap(([tab, own]) =>
      onOneTab(
        {
          calls: own,
          navigations: navigationsByTab.get(tab) ?? [],
          requests: requestsByTab.get(tab) ?? [],
          isCutShort,
        },
        evidence,
      ),
    )
    .sort((a, b) => a.call - b.call);
}

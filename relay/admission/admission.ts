import { asString, type JsonObject } from "../../common/json.ts";
import { type CdpError, SERVER_ERROR, UNKNOWN_SESSION, tooLarge } from "../cdp/parse-command.ts";
import type { Session } from "../cdp/session.ts";
import type { Command } from "../credit/command.ts";
import type { Limits } from "../limits.ts";
import type { Recorder } from "../log/journal.ts";
import type { Guard } from "./guard.ts";
import type { Isolation } from "./isolation.ts";
import { type Ruling, refuse } from "./rule.ts";
import { PAUSED, type StopSwitch } from "./stop-switch.ts";

export interface AdmissionParts {
  guard: Guard;
  stopSwitch: StopSwitch;
  recorder: Recorder;
  limits: Limits;
  requireLog: boolean;
}

/** What the rules need to know of the client that sent a command. */
export interface Sender {
  readonly isolation: Isolation | undefined;
  readonly inFlight: { readonly commands: number; readonly bytes: number };
}

export interface Refusal {
  error: CdpError;
  /** For the call that the command belongs to. Absent where the client must not learn it. */
  why?: string;
  isPause?: boolean;
}

interface Arrival {
  method: string;
  /** As the rules before this one have left them. */
  params: JsonObject;
  bytes: number;
  session: Session;
  sender: Sender;
}

/** The rules for a command as it arrives, in order. A new refusal is one more of these. */
const ARRIVAL_RULES: ((arrival: Arrival, parts: AdmissionParts) => Ruling | undefined)[] = [
  ({ sender }, { limits: { commandsInFlight: most } }) =>
    refuse(sender.inFlight.commands >= most && `this client has ${most} commands in flight, which is the limit`),
  ({ sender, bytes }, { limits: { bytesInFlight: most } }) =>
    refuse(
      sender.inFlight.bytes + bytes > most && `this client's commands in flight would pass the limit of ${most} bytes`,
    ),
  (_arrival, { requireLog, recorder }) =>
    refuse(requireLog && !recorder.commitDrafts() && "the log cannot be written, and --require-log is set"),
  ({ sender, method, params, session }) => sender.isolation?.rule(method, params, session),
  ({ method, params }, { guard }) => guard.rule(method, params),
];

const refusal = (why: string, isPause = false): Refusal => ({
  error: { code: SERVER_ERROR, message: `Refused by tabtrail: ${why}` },
  why,
  isPause,
});

/** It would begin an input on a page that a policy did not clear one of its calls for. */
function strays({ tab, kind, method, params, calls, isShared }: Command): boolean {
  if (!tab || kind !== "input" || method === "Page.handleJavaScriptDialog") return false;
  const begins = !/^(mouseMoved|mouseReleased|keyUp|touchMove|touchEnd)$/.test(asString(params.type) ?? "");
  return begins && !calls.every((call) => call.mayActOn(tab, !isShared));
}

/** Decides whether a command goes, goes changed, or is refused. Nothing else in the relay refuses one. */
export class Admission {
  readonly #parts: AdmissionParts;

  constructor(parts: AdmissionParts) {
    this.#parts = parts;
  }

  /** Gives the parameters to send, as JSON, or a refusal. */
  admit({ method, params }: Command, session: Session, sender: Sender, bytes: number): string | Refusal {
    // Another client's session gets the same answer as one that is gone.
    if (session.owner !== (sender as object)) return { error: UNKNOWN_SESSION };
    const arrival = { method, params, bytes, session, sender };
    for (const rule of ARRIVAL_RULES) {
      const ruling = rule(arrival, this.#parts);
      if (ruling?.refuse) return refusal(ruling.refuse);
      if (ruling?.params) arrival.params = ruling.params;
    }
    // Numbers and escapes can come out longer than they went in.
    const json = JSON.stringify(arrival.params);
    const { commandBytes } = this.#parts.limits;
    const isTooLarge = json.length * 3 > commandBytes && Buffer.byteLength(json) > commandBytes;
    return isTooLarge ? refusal(tooLarge(commandBytes).message) : json;
  }

  /** The rules about things that can change while a command waits for its turn. Asked just before it is sent. */
  confirm(command: Command): Refusal | undefined {
    if (this.#parts.stopSwitch.stops(command)) return refusal(PAUSED, true);
    return strays(command) ? refusal("the tab has left the page that the policy cleared this call for") : undefined;
  }
}

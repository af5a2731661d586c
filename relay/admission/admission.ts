import { type CdpError, SERVER_ERROR, tooLarge } from "../cdp/parse-command.ts";
import type { Session } from "../cdp/session.ts";
import type { Command } from "../credit/command.ts";
import { type AdmissionParts, RULES, type Sender } from "./rules.ts";

export interface Refusal {
  error: CdpError;
  /** For the call that the command belongs to. Absent where the client must not learn it. */
  why?: string;
  isPause?: boolean;
}

export const refusal = (why: string, isPause = false): Refusal => ({
  error: { code: SERVER_ERROR, message: `Refused by tabtrail: ${why}` },
  why,
  isPause,
});

/** Applies `RULES` to a command: it goes, goes changed, or is refused. */
export class Admission {
  readonly #parts: AdmissionParts;

  constructor(parts: AdmissionParts) {
    this.#parts = parts;
  }

  /** Gives the parameters to send, as JSON, or a refusal. */
  admit({ method, params }: Command, session: Session, sender: Sender, bytes: number): string | Refusal {
    const arrival = { method, params, bytes, session, sender };
    for (const rule of RULES.onArrival) {
      const ruling = rule(arrival, this.#parts);
      if (ruling?.refuse) return ruling.error ? { error: ruling.error } : refusal(ruling.refuse);
      if (ruling?.params) arrival.params = ruling.params;
    }
    // Numbers and escapes can come out longer than they went in.
    const json = JSON.stringify(arrival.params);
    const { commandBytes } = this.#parts.limits;
    const isTooLarge = json.length * 3 > commandBytes && Buffer.byteLength(json) > commandBytes;
    return isTooLarge ? refusal(tooLarge(commandBytes).message) : json;
  }

  /** Asked once more, just before the command is sent. */
  confirm(command: Command): Refusal | undefined {
    for (const rule of RULES.beforeSending) {
      const ruling = rule(command, this.#parts);
      if (ruling?.refuse) return refusal(ruling.refuse, ruling.isPause);
    }
    return undefined;
  }
}

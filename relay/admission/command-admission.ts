import { tooLarge } from "../cdp/parse-command.ts";
import type { SessionState } from "../cdp/session-state.ts";
import type { Command } from "../credit/logged-command.ts";
import { type AdmissionParts, RULES, type Sender } from "./command-rules.ts";
import { type Refusal, refusal } from "./ruling.ts";

/** Applies `RULES` to a command: it goes, goes changed, or is refused. */
export class CommandAdmission {
  readonly #parts: AdmissionParts;

  constructor(parts: AdmissionParts) {
    this.#parts = parts;
  }

  /** Gives the parameters to send, as JSON, or a refusal. */
  admit({ method, params }: Command, session: SessionState, sender: Sender, bytes: number): string | Refusal {
    const arrival = { method, params, bytes, session, sender };
    for (const rule of RULES.onArrival) {
      const ruling = rule(arrival, this.#parts);
      if (ruling?.error) return ruling;
      if (ruling) arrival.params = ruling.params;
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
      if (ruling?.error) return ruling;
    }
    return undefined;
  }
}

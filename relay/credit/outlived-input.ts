import type { Command } from "./command.ts";
import type { OpenCall } from "./open-call.ts";

/** Keys typed one at a time follow each other far sooner than this. */
const PAUSE_MS = 1000;

/**
 * A call whose input opens a dialog returns with that input unanswered. If it had more to type, that runs once the
 * dialog is closed, while another call is open. So it stays a candidate for its connection's input.
 */
export class OutlivedInput {
  #state: { call: OpenCall; during: readonly OpenCall[]; resumedAt?: number } | undefined;

  answered(command: Command, open: readonly OpenCall[]): void {
    const [call] = command.calls;
    if (command.method.startsWith("Input.") && call?.ended && !command.isShared) this.#state = { call, during: open };
  }

  candidates(method: string, open: readonly OpenCall[]): readonly OpenCall[] {
    const state = this.#state;
    if (!state || !method.startsWith("Input.")) return open;
    const now = performance.now();
    const goesOn = state.during.some((call) => !call.ended) || now - (state.resumedAt ?? -PAUSE_MS) < PAUSE_MS;
    if (!goesOn) {
      this.#state = undefined;
      return open;
    }
    state.resumedAt = now;
    return open.length > 0 ? [state.call, ...open].sort((a, b) => a.entry.seq - b.entry.seq) : open;
  }
}

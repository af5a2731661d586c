import type { Command } from "../credit/command.ts";
import type { Recorder } from "../log/journal.ts";

/** The `rule` of a call that came while the run was paused. */
export const PAUSE_RULE = "paused";
export const PAUSED = "the operator has paused the run";

/** Lets an operator halt all that acts, while the browser and the log stay as they are. */
export class StopSwitch {
  readonly #recorder: Recorder;
  #isPaused = false;

  constructor(recorder: Recorder) {
    this.#recorder = recorder;
  }

  get isPaused(): boolean {
    return this.#isPaused;
  }

  /** Gives the entry. */
  turn(op: "pause" | "resume", note: string | undefined): number {
    this.#isPaused = op === "pause";
    const action = {
      via: "agentenv",
      op,
      who: "operator",
      acts: true,
      ok: true,
      args: note ? { note } : undefined,
    } as const;
    const entry = this.#recorder.begin({ action });
    this.#recorder.end(entry, { action });
    this.#recorder.sync();
    return entry.seq;
  }

  /** An MCP server reads a page by script, so a call that reads keeps its scripts and settings, though no input. */
  stops({ kind, calls }: Command): boolean {
    if (!this.#isPaused || kind === "read") return false;
    return !(
      (kind === "script" || kind === "change") &&
      calls.length > 0 &&
      calls.every(({ request }) => !request.acts)
    );
  }
}

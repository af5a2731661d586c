import { isReading } from "../credit/cause.ts";
import type { Command } from "../credit/command.ts";
import type { CallStart } from "../credit/open-call.ts";
import type { Recorder } from "../log/journal.ts";

export const PAUSED = "the operator has paused the run";

/** Lets an operator halt every agent, while the browser and the log stay as they are. */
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
    const args = note ? { note } : undefined;
    const entry = this.#recorder.write({
      action: { via: "agentenv", op, who: "operator", acts: true, ok: true, args },
    });
    this.#recorder.sync();
    return entry;
  }

  refusalOf({ acts, op }: CallStart): { rule: string; error: string } | undefined {
    return this.#isPaused && acts && op?.via !== "agentenv" ? { rule: "paused", error: PAUSED } : undefined;
  }

  /** An MCP server reads a page by script, so a reading call's scripts and settings still go. Its input does not. */
  stops(command: Command): boolean {
    const { kind, via } = command;
    if (!this.#isPaused || kind === "read" || via === "agentenv") return false;
    return !((kind === "script" || kind === "change") && isReading(command));
  }
}

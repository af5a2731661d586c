import type { Omitted } from "../../protocol/log-line-schemas.ts";
import type { Recorder } from "../log/journal.ts";

export type OnOmitted = (reason: Omitted["reason"]) => void;

/** Says in the log what evidence is being left out: once an episode for each kind and reason. */
export class OmissionLog {
  readonly #recorder: Pick<Recorder, "write">;
  readonly #said = new Set<string>();

  constructor(recorder: Pick<Recorder, "write">) {
    this.#recorder = recorder;
  }

  of(what: Omitted["what"]): OnOmitted {
    return (reason) => {
      if (this.#said.has(`${what} ${reason}`)) return;
      this.#said.add(`${what} ${reason}`);
      this.#recorder.write({ omitted: { what, reason } });
    };
  }

  beginEpisode(): void {
    this.#said.clear();
  }
}

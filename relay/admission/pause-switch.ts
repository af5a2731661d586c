import { AWAIT_HUMAN } from "../../protocol/known-tools.ts";
import { isReading } from "../credit/cause.ts";
import type { Command } from "../credit/logged-command.ts";
import type { CallStart } from "../credit/open-call.ts";
import type { Recorder } from "../log/journal.ts";

const PAUSED = "the operator has paused the run";
const TAKEN_OVER = "a person has taken over the browser; try again once they have handed it back";

/** What a client needs in order to keep up with new tabs and frames. None of it acts on a page or reads one. */
const HOUSEKEEPING = new RegExp(
  [
    /\.(enable|disable)$/,
    /^Target\.(attachTo|detachFrom|setAutoAttach|setDiscoverTargets|getTarget|getBrowserContexts)/,
    /^Browser\.(getVersion|getWindow|setWindowBounds|setDownloadBehavior)/,
    /^Runtime\.(runIfWaitingForDebugger|release)/,
    /^Page\.(getFrameTree|createIsolatedWorld|setLifecycle|setFontFamilies|setInterceptFile|screencastFrameAck|stopScreencast)/,
    /^Emulation\.set(Focus|EmulatedMedia|DeviceMetrics|UserAgent|Locale|Timezone|Touch)/,
    /^Fetch\.(continue|fail)/,
  ]
    .map(({ source }) => source)
    .join("|"),
);

/** Lets an operator halt every agent, by a pause or by taking over, while the browser and the log stay as they are. */
export class PauseSwitch {
  readonly #recorder: Recorder;
  #isPaused: boolean;
  isTakenOver = false;

  constructor(recorder: Recorder, isPaused = false) {
    this.#isPaused = isPaused;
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

  refusalOf({ kind, acts, op, tool }: CallStart): { rule: string; error: string } | undefined {
    if (kind === "takeover" || kind === "harness_op") return undefined;
    if (this.isTakenOver && (op || tool !== AWAIT_HUMAN)) return { rule: "taken_over", error: TAKEN_OVER };
    return this.#isPaused && acts ? { rule: "paused", error: PAUSED } : undefined;
  }

  /** An MCP server reads a page by script, so in a pause a reading call's scripts and settings still go. Its input does not. */
  refusalOfCommand(command: Command): string | undefined {
    const { kind, via, method, params, isPersons } = command;
    if (!(this.#isPaused || this.isTakenOver) || via === "agentenv" || isPersons) return undefined;
    const makesWorld = method === "Page.addScriptToEvaluateOnNewDocument" && params.source === "";
    if (this.isTakenOver) return HOUSEKEEPING.test(method) || makesWorld ? undefined : TAKEN_OVER;
    return kind === "read" || ((kind === "script" || kind === "change") && isReading(command)) ? undefined : PAUSED;
  }
}

import { printable } from "../../common/printable.ts";
import { say } from "./stdout-writer.ts";

const QUIET_MS = 2000;
const EVERY_MS = process.stderr.isTTY ? 100 : 5000;
const MAX_TOLD_OF_A_LOG = 5;

/** Says on stderr how a job over many logs is going, once it has turned out to be long, and what was wrong with any. */
export class Progress {
  readonly #troublesByLog = new Map<string, number>();
  #nextAt = performance.now() + QUIET_MS;
  #isShown = false;

  readonly show = (doing: string): void => {
    if (performance.now() < this.#nextAt) return;
    this.#nextAt = performance.now() + EVERY_MS;
    this.#isShown = process.stderr.isTTY;
    process.stderr.write(this.#isShown ? `\r\x1b[K${printable(doing)}` : `${printable(doing)}\n`);
  };

  /** A log that is left out makes the exit code 1. */
  readonly trouble = (message: string, log: string, isLeftOut: boolean): void => {
    const told = (this.#troublesByLog.get(log) ?? 0) + 1;
    this.#troublesByLog.set(log, told);
    this.clear();
    if (isLeftOut) process.exitCode = 1;
    if (isLeftOut) say(`tabtrail: left out: ${message}`);
    else if (told <= MAX_TOLD_OF_A_LOG + 1)
      say(`tabtrail: ${log}: ${told > MAX_TOLD_OF_A_LOG ? "more lines are damaged" : message}`);
  };

  clear(): void {
    if (this.#isShown) process.stderr.write("\r\x1b[K");
    this.#isShown = false;
  }
}

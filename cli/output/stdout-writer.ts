import { once } from "node:events";
import { printable } from "../../common/printable.ts";

/** For people. Data alone goes to stdout. */
export function say(...lines: string[]): void {
  process.stderr.write(lines.map((line) => `${printable(line)}\n`).join(""));
}

export function wantsColour(): boolean {
  return process.stdout.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb";
}

const BATCH = 64 * 1024;

/** Writes lines to stdout in batches, no faster than they are read. */
export class StdoutWriter {
  #batch = "";
  #scheduled = false;

  /** Nothing has been written. */
  isEmpty = true;

  async lines(texts: string[]): Promise<void> {
    if (texts.length === 0) return;
    this.isEmpty = false;
    this.#batch += `${texts.join("\n")}\n`;
    if (this.#batch.length >= BATCH) return this.flush();
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      void this.flush();
    });
  }

  async flush(): Promise<void> {
    const batch = this.#batch;
    this.#batch = "";
    if (batch !== "" && !process.stdout.write(batch)) await once(process.stdout, "drain");
  }
}

/** The last is Ctrl-Break on Windows. */
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"] as const;

/** Settles with the first signal to stop. Later ones are ignored: `npm` and a terminal each send their own. */
export function stopSignal(): Promise<string> {
  return new Promise((resolve) => {
    for (const signal of SIGNALS) process.on(signal, () => resolve(signal));
  });
}

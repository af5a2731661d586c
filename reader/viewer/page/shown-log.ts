import { PICTURES_FOLDER, type PictureRecord } from "../../../protocol/frames.ts";
import type { Line } from "../../../protocol/lines.ts";
import { isCommand, isTabEvent } from "../../log/model.ts";
import { type CallStep, Joiner, linesOf, type Step } from "../../analysis/steps.ts";
import { Summarizer, type Summary } from "../../analysis/summary.ts";
import type { Update } from "../update.ts";
import { describeLine } from "../../log/words.ts";

/** A log as the page shows it. A new one is made each time that the log has grown. */
export interface ShownLog {
  name: string;
  isLive: boolean;
  error: string | undefined;
  summary: Summary;
  steps: Step[];
  calls: CallStep[];
  startMs: number;
  /** Commands that were counted and not kept. */
  dropped: number;
  /** The step that an entry is, or is part of. */
  stepOf: (entry: number) => Step | undefined;
  recordOf: (entry: number) => PictureRecord | undefined;
  pictureUrl: (file: string) => string | undefined;
}

const MAX_COMMANDS = 1_000_000;

/** Gathers updates. */
export class ShownLogBuilder {
  readonly #isServed: boolean;
  readonly #lines: Line[] = [];
  readonly #summarizer = new Summarizer();
  readonly #recordsByEntry = new Map<number, PictureRecord>();
  readonly #picturesByFile = new Map<string, string>();
  #latest: Pick<Update, "name" | "running" | "state" | "error"> = {};
  #commands = 0;

  constructor(isServed: boolean) {
    this.#isServed = isServed;
  }

  get lineCount(): number {
    return this.#lines.length;
  }

  get isReady(): boolean {
    return this.#latest.state !== undefined || this.#latest.error !== undefined;
  }

  add({ lines = [], damage = [], frames = [], pictures = {}, ...latest }: Update): void {
    for (const line of lines) {
      this.#summarizer.add(line);
      if (!isCommand(line) || ++this.#commands <= MAX_COMMANDS) this.#lines.push(line);
    }
    for (const line of damage) this.#summarizer.addDamage(line);
    for (const record of frames) this.#recordsByEntry.set(record.entry, record);
    for (const [file, url] of Object.entries(pictures)) this.#picturesByFile.set(file, url);
    const ended = new Set(this.#latest.running?.length ? lines.map(({ seq }) => seq) : []);
    this.#latest = {
      ...this.#latest,
      running: this.#latest.running?.filter(({ seq }) => !ended.has(seq)) ?? [],
      ...latest,
    };
  }

  build(): ShownLog {
    const { name = "", running = [], state, error } = this.#latest;
    const bySeq = (a: Line, b: Line): number => a.seq - b.seq;
    const joiner = new Joiner(() => 0);
    for (const line of this.#lines.sort(bySeq).concat(running).sort(bySeq)) joiner.push(line);
    const steps = joiner
      .take(true)
      .filter(({ kind, line }) => kind !== "line" || isTabEvent(line) || describeLine(line));
    const summary = this.#summarizer.summary(state === "live");
    let stepsByEntry: Map<number, Step> | undefined;
    const own = new Map(steps.map((step) => [step.line.seq, step]));
    const index = (): Map<number, Step> =>
      new Map(steps.toReversed().flatMap((step) => linesOf(step).map(({ seq }) => [seq, step] as const)));
    return {
      name,
      isLive: state === "live",
      error,
      summary,
      steps,
      calls: steps.filter((step) => step.kind === "call"),
      startMs: Date.parse(summary.started ?? "") || 0,
      dropped: Math.max(0, this.#commands - MAX_COMMANDS),
      stepOf: (entry) => own.get(entry) ?? (stepsByEntry ??= index()).get(entry),
      recordOf: (entry) => this.#recordsByEntry.get(entry),
      pictureUrl: (file) => (this.#isServed ? `${PICTURES_FOLDER}/${file}` : this.#picturesByFile.get(file)),
    };
  }
}

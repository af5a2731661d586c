import { UsageError } from "../../common/errors.ts";
import type { Line, Start } from "../../protocol/lines.ts";
import { count } from "./words.ts";

/**
 * Numbers a log's episodes from 1, each `reset` line beginning the next. Narrowed to one, the log reads as a run of its
 * own: the reset that begins it carries the run's `start`, and the one that ends it carries a `stop`.
 */
export class Episodes {
  readonly #wanted: number | undefined;
  /** The seq of each `reset` line. */
  readonly #resets: number[] = [];
  #start: Partial<Start> = {};

  constructor(wanted?: number) {
    this.#wanted = wanted;
  }

  /** The wanted episode has ended. */
  get isOver(): boolean {
    return this.#wanted !== undefined && this.#resets.length >= this.#wanted;
  }

  of(seq: number): number {
    return this.#resets.findLastIndex((reset) => reset <= seq) + 2;
  }

  /** Lines come in the file's order. Gives those of the wanted episode. */
  take(lines: Line[]): Line[] {
    if (this.#wanted === undefined && !lines.some(({ reset }) => reset)) return lines;
    return lines.flatMap((line): Line | [] => {
      if (line.start) this.#start = line.start;
      if (!line.reset) return (this.#wanted ?? this.of(line.seq)) === this.of(line.seq) ? line : [];
      const episode = this.#resets.push(line.seq) + 1;
      const numbered = { ...line, reset: { ...line.reset, episode } };
      if (this.#wanted === undefined) return numbered;
      if (episode === this.#wanted) return { ...numbered, start: this.#start as Start };
      return episode === this.#wanted + 1 ? { ...numbered, stop: {} } : [];
    });
  }

  /** For when the whole log has been read. */
  checkFound(log: string): void {
    const episodes = this.#resets.length + 1;
    if ((this.#wanted ?? 0) > episodes)
      throw new UsageError(`${log} has ${count(episodes, "episode")}, and so no episode ${this.#wanted}`);
  }
}

/** The stretch of a log that one episode takes, for what is kept beside the log: requests and pictures. */
export class Stretch {
  #from: Line | undefined;
  #to: Line | undefined;

  /** Takes the lines of a narrowed log. With any other's, it holds everything. */
  add(line: Line): void {
    if (line.reset && line.start) this.#from = line;
    if (line.reset && line.stop) this.#to = line;
  }

  hasEntry(seq: number): boolean {
    return seq >= (this.#from?.seq ?? 0) && !(this.#to && seq >= this.#to.seq);
  }

  hasTime(at: string): boolean {
    return !(Date.parse(at) < Date.parse(this.#from?.at ?? "") || Date.parse(at) >= Date.parse(this.#to?.at ?? ""));
  }
}

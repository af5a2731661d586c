import { UsageError } from "../../common/errors.ts";
import type { Line, Start } from "../../protocol/log-line-schemas.ts";
import { count } from "./describe-lines.ts";

/**
 * Numbers a log's episodes from 1, each `reset` line beginning the next. Narrowed to one, the log reads as a run of its
 * own: the reset that begins it carries the run's `start`, and the one that ends it carries a `stop`. A log that
 * begins with a reset, as one from `data/get` may, begins with the episode that this line names.
 */
export class EpisodeFilter {
  readonly #wanted: number | undefined;
  /** The seq of each `reset` line. */
  readonly #resets: number[] = [];
  #start: Partial<Start> = {};
  #hasLines = false;
  /** The episode before the first reset, and whether the log lacks it. */
  #before = { episode: 1, isAbsent: false };

  constructor(wanted?: number) {
    this.#wanted = wanted;
  }

  get first(): number {
    return this.#before.episode + Number(this.#before.isAbsent);
  }

  get last(): number {
    return this.#before.episode + this.#resets.length;
  }

  /** The wanted episode has ended. */
  get isOver(): boolean {
    return this.#wanted !== undefined && this.last > this.#wanted;
  }

  of(seq: number): number {
    return this.#resets.findLastIndex((reset) => reset <= seq) + 1 + this.#before.episode;
  }

  /** Lines come in the file's order. Gives those of the wanted episode. */
  take(lines: Line[]): Line[] {
    const named = this.#hasLines ? undefined : lines[0]?.reset?.episode;
    if (typeof named === "number" && Number.isSafeInteger(named) && named > 1)
      this.#before = { episode: named - 1, isAbsent: true };
    this.#hasLines ||= lines.length > 0;
    if (this.#wanted === undefined && !lines.some(({ reset }) => reset)) return lines;
    return lines.flatMap((line): Line | [] => {
      if (line.start) this.#start = line.start;
      if (!line.reset) return (this.#wanted ?? this.of(line.seq)) === this.of(line.seq) ? line : [];
      this.#resets.push(line.seq);
      const episode = this.last;
      const numbered = { ...line, reset: { ...line.reset, episode } };
      if (episode === (this.#wanted ?? this.first)) return { ...numbered, start: this.#start as Start };
      if (this.#wanted === undefined) return numbered;
      return episode === this.#wanted + 1 ? { ...numbered, stop: {} } : [];
    });
  }

  /** For when the whole log has been read. */
  checkFound(log: string): void {
    const [wanted, { first, last }] = [this.#wanted, this];
    if (wanted === undefined || (wanted >= first && wanted <= last)) return;
    const has = wanted < first ? `has nothing before episode ${first}` : `has ${count(last - first + 1, "episode")}`;
    throw new UsageError(`${log} ${has}, and so no episode ${wanted}`);
  }
}

/** The seqs and times that one episode spans. They select its requests and pictures, which are kept beside the log. */
export class EpisodeRange {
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

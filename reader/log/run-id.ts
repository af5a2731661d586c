import { hash } from "node:crypto";
import { SeqSet } from "../../common/seq-set.ts";
import type { Line } from "../../protocol/log-line-schemas.ts";
import { fileLines } from "./parse.ts";
import { openSource } from "./open-log-source.ts";

const earlier = (known: Line | undefined, line: Line): Line => (known && known.seq <= line.seq ? known : line);

/** Works out a run's id, which is the same for every copy of its log. Give it the lines of every episode, in any order. */
export class RunIdentity {
  first: Line | undefined;
  /** Two runs can start in one millisecond, but no two have the same first tab. */
  #tab: Line | undefined;

  add(line: Line): void {
    this.first = earlier(this.first, line);
    if (line.tab) this.#tab = earlier(this.#tab, line);
  }

  /** No later line can change it, if all before the first tab's have been added. */
  get firstTabSeq(): number | undefined {
    return this.#tab?.seq;
  }

  get id(): string {
    const { at, start = { labels: {} } } = this.first ?? {};
    // The same moment has the same id, in whichever zone a tool rewrote it.
    return hash("sha256", JSON.stringify([at && new Date(at), start.labels, this.#tab?.tab?.id])).slice(0, 32);
  }
}

/** Reads as much of a log as its id takes. */
export async function runIdIn(file: string): Promise<string> {
  const identity = new RunIdentity();
  const seqs = new SeqSet();
  for await (const batch of fileLines(await openSource(file, { once: true }))) {
    for (const { line } of batch) {
      if (!line) continue;
      identity.add(line);
      seqs.add(line.seq);
    }
    const [from, to = 0] = seqs.ranges[0] ?? [];
    if (from === 1 && to >= (identity.firstTabSeq ?? Number.POSITIVE_INFINITY)) break;
  }
  return identity.id;
}

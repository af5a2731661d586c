import type { Line } from "../../protocol/lines.ts";
import type { Deed } from "../analysis/compare/compare.ts";
import type { PlannedEvent } from "../analysis/compare/plan.ts";
import { candidatesOf, isCall } from "../log/model.ts";

/** The log that a replay writes, as far as it has been read. Lines come in any order, and a pixel call's may come again. */
export class ReplayLog {
  readonly #callsById = new Map<string, Pick<Deed, "call"> & { seq: number }>();
  readonly #eventsByEntry = new Map<number, PlannedEvent[]>();
  readonly #byPages: PlannedEvent[] = [];
  readonly #actingSeqs = new Set<number>();

  add(line: Line): void {
    const { seq, tab } = line;
    if (isCall(line) && !line.action.unfinished) {
      this.#callsById.set(line.action.call, { seq, call: line.action });
      if (line.action.acts) this.#actingSeqs.add(seq);
    }
    if (tab?.by === "page") this.#byPages.push({ ...tab, seq });
    for (const entry of tab ? candidatesOf(line) : [])
      if (tab) this.#eventsByEntry.set(entry, [...(this.#eventsByEntry.get(entry) ?? []), { ...tab, seq }]);
  }

  deed(id: string): (Deed & { seq: number }) | undefined {
    const found = this.#callsById.get(id);
    if (!found) return undefined;
    const next = [...this.#actingSeqs].find((seq) => seq > found.seq) ?? Number.POSITIVE_INFINITY;
    const nearby = this.#byPages.filter(({ seq }) => seq > found.seq && seq < next);
    return { ...found, tabEvents: this.#eventsByEntry.get(found.seq) ?? [], nearby };
  }
}

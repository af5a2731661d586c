import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { Step } from "../../analysis/steps.ts";
import { titleOf, toneOf } from "./labels.ts";
import { marksOf, Picture } from "./picture.tsx";
import type { ShownLog } from "./viewer-model.ts";
import { useWindow } from "./use-virtual-list.ts";

const CELL = 148;

/** A cell for each acting call of the selected call's role: the page with its mark, or else the page that it left. */
export function Filmstrip({ log, selected }: { log: ShownLog; selected: Step | undefined }): JSX.Element | null {
  const role = (log.calls.findLast(({ line }) => line.seq <= (selected?.line.seq ?? 0)) ?? log.calls[0])?.line.action
    .who;
  const calls = useMemo(
    () => log.calls.filter(({ line }) => line.action.who === role && line.action.acts && log.recordOf(line.seq)),
    [log, role],
  );
  const index = calls.findLastIndex(({ line }) => line.seq <= (selected?.line.seq ?? 0));
  const { box, from, to } = useWindow("x", CELL, calls.length, index);
  if (calls.length === 0) return null;
  return (
    <div class="film" ref={box} role="navigation" aria-label="Filmstrip">
      <div style={{ width: `${calls.length * CELL}px` }}>
        {calls.slice(from, to).map((call, offset) => {
          const record = log.recordOf(call.line.seq) ?? { entry: call.line.seq };
          return (
            <a
              key={call.line.seq}
              href={`#${call.line.seq}`}
              tabIndex={-1}
              class={`cell ${toneOf(call)}`}
              aria-current={call === selected}
              style={{ left: `${(from + offset) * CELL}px`, width: `${CELL}px` }}
            >
              <Picture log={log} record={record} file={marksOf(record)[0]?.file} brief />
              <span>{titleOf(call)}</span>
            </a>
          );
        })}
      </div>
    </div>
  );
}

import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { PictureRecord } from "../../../protocol/frames.ts";
import type { Step } from "../../analysis/steps.ts";
import { titleOf, toneOf, whyMissing } from "./labels.ts";
import type { ShownLog } from "./shown-log.ts";
import { useWindow } from "./use-window.ts";

const CELL = 148;

interface PictureProps {
  log: ShownLog;
  record: Pick<PictureRecord, "file" | "missing">;
  click?: PictureRecord["click"];
  brief?: boolean;
}

export function Picture({ log, record: { file, missing }, click, brief }: PictureProps): JSX.Element {
  const url = file && log.pictureUrl(file);
  if (!url) {
    const [label, reason] = whyMissing(missing);
    const why = `${label}: ${reason}`;
    return (
      <div class="picture missing" title={why}>
        {brief ? (missing === "dialog" ? "Dialog" : label) : why}
      </div>
    );
  }
  return (
    <div class="picture">
      <img src={url} alt="The tab" />
      {click?.file === file && (
        <i class="click" title="The click" style={{ left: `${click.x * 100}%`, top: `${click.y * 100}%` }} />
      )}
    </div>
  );
}

/** A cell for each acting call of the selected call's role: the page that it clicked on, or else the page that it left. */
export function Filmstrip({ log, selected }: { log: ShownLog; selected: Step | undefined }): JSX.Element | null {
  const role = (log.calls.findLast(({ line }) => line.seq <= (selected?.line.seq ?? 0)) ?? log.calls[0])?.line.action
    .who;
  const calls = useMemo(
    () => log.calls.filter(({ line }) => line.action.who === role && log.recordOf(line.seq)),
    [log, role],
  );
  const index = calls.findLastIndex(({ line }) => line.seq <= (selected?.line.seq ?? 0));
  const { box, from, to } = useWindow("x", CELL, calls.length, index);
  if (calls.length === 0) return null;
  return (
    <div class="film" ref={box} role="navigation" aria-label="Filmstrip">
      <div style={{ width: `${calls.length * CELL}px` }}>
        {calls.slice(from, to).map((call, offset) => {
          const record = log.recordOf(call.line.seq) ?? { click: undefined };
          return (
            <a
              key={call.line.seq}
              href={`#${call.line.seq}`}
              class={`cell ${toneOf(call)}`}
              aria-current={call === selected}
              style={{ left: `${(from + offset) * CELL}px`, width: `${CELL}px` }}
            >
              <Picture log={log} record={record.click ?? (record as PictureRecord)} click={record.click} brief />
              <span>{titleOf(call)}</span>
            </a>
          );
        })}
      </div>
    </div>
  );
}

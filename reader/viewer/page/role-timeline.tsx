import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { showText } from "../../log/line-types-and-guards.ts";
import type { CallStep, Step } from "../../analysis/steps.ts";
import { clock, timeOf, titleOf, toneOf } from "./labels.ts";
import type { ShownLog } from "./viewer-model.ts";

/** Bars closer than this fraction of the visible axis would be drawn over each other. */
const FINEST = 1 / 400;
const MAX_ZOOM = 256;
const MAX_LANES = 64;
const MAX_TICKS = 2500;
const TICKS_MS = [100, 200, 500, 1e3, 2e3, 5e3, 1e4, 3e4, 6e4, 12e4, 3e5, 6e5, 18e5, 36e5, 216e5, 864e5];

const percent = (fraction: number): string => `${(fraction * 100).toFixed(4)}%`;

interface LanesProps {
  log: ShownLog;
  selected: Step | undefined;
  onSelect: (entry: number) => void;
}

/** A lane for each role, on one time axis. */
export function Lanes({ log, selected, onSelect }: LanesProps): JSX.Element | null {
  const [zoom, setZoom] = useState(1);
  const cursor = useRef<HTMLDivElement>(null);
  const spanMs =
    Math.max(log.summary.ms, timeOf(log.steps.at(-1)?.line ?? { seq: 0, at: "" }) - log.startMs || 0, 1) * 1.01;
  const leftOf = ({ line }: Step): number => (timeOf(line) - log.startMs) / spanMs || 0;
  const widthOf = (step: Step): number => {
    const { ms, unfinished } = step.line.action ?? {};
    return unfinished ? 1 - leftOf(step) : Number(ms) / spanMs || 0;
  };

  const callsByRole = useMemo(() => {
    const byRole = new Map<string, CallStep[]>();
    for (const call of log.calls) {
      const name = showText(call.line.action.who);
      const role = byRole.has(name) || byRole.size < MAX_LANES ? name : "(others)";
      if (!byRole.get(role)?.push(call)) byRole.set(role, [call]);
    }
    return [...byRole].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  }, [log]);

  const drawn = useMemo(() => {
    const tickMs = TICKS_MS.find((ms) => spanMs / ms <= 10 * zoom) ?? spanMs / 10;
    const ticks = Array.from(
      { length: Math.min(MAX_TICKS, Math.ceil((spanMs * 0.97) / tickMs)) },
      (_, n) => n * tickMs,
    );
    const bars = (calls: CallStep[]): JSX.Element[] => {
      const drawnAtByTone = new Map<string, number>();
      return calls.flatMap((call) => {
        const [left, width, tone] = [leftOf(call), widthOf(call), toneOf(call)];
        if (width < FINEST / zoom && left - (drawnAtByTone.get(tone) ?? -1) < FINEST / zoom) return [];
        drawnAtByTone.set(tone, left);
        const isShared = call.commands.some(({ action }) => Array.isArray(action.for));
        const kinds = `bar ${tone}${call.line.action.acts ? "" : " reads"}${isShared ? " shared" : ""}`;
        const title = `#${call.line.seq} ${titleOf(call)}${isShared ? " (overlaps another call)" : ""}`;
        return (
          <i key={call.line.seq} class={kinds} title={title} style={{ left: percent(left), width: percent(width) }} />
        );
      });
    };
    const pick = (calls: CallStep[], { currentTarget, clientX }: MouseEvent): void => {
      const { left, width } = (currentTarget as HTMLElement).getBoundingClientRect();
      const at = (clientX - left) / width;
      const distance = (call: CallStep): number => Math.max(0, leftOf(call) - at, at - leftOf(call) - widthOf(call));
      onSelect(calls.reduce((best, call) => (distance(call) <= distance(best) ? call : best)).line.seq);
    };
    return (
      <>
        <div class="axis">
          {ticks.map((ms) => (
            <span key={ms} style={{ left: percent(ms / spanMs) }}>
              {tickMs < 1000 ? clock(ms) : clock(ms).slice(0, -2)}
            </span>
          ))}
        </div>
        {callsByRole.map(([role, calls]) => (
          <div class="lane" key={role} onClick={(event) => pick(calls, event)}>
            {bars(calls)}
          </div>
        ))}
      </>
    );
  }, [callsByRole, zoom]);

  useLayoutEffect(() => {
    if (zoom > 1) cursor.current?.scrollIntoView({ inline: "center", block: "nearest" });
  }, [zoom, selected?.line.seq]);

  if (callsByRole.length === 0) return null;
  const lane = callsByRole.findIndex(([role]) => selected?.kind === "call" && role === selected.line.action.who);
  return (
    <section class="lanes" aria-label="Roles over time">
      <div class="roles">
        <div class="zoom">
          <button type="button" aria-label="Zoom out" disabled={zoom === 1} onClick={() => setZoom(zoom / 2)}>
            −
          </button>
          <button type="button" aria-label="Zoom in" disabled={zoom === MAX_ZOOM} onClick={() => setZoom(zoom * 2)}>
            +
          </button>
        </div>
        {callsByRole.map(([role], at) => (
          <div key={role} class={at === lane ? "role current" : "role"} title={role}>
            {role}
          </div>
        ))}
      </div>
      <div class="tracks">
        <div style={{ width: percent(zoom) }}>
          {drawn}
          {selected && (
            <div
              ref={cursor}
              class="cursor"
              style={{ left: percent(leftOf(selected)), width: percent(widthOf(selected)) }}
            >
              {lane >= 0 && <i style={{ "--lane": lane }} />}
            </div>
          )}
        </div>
      </div>
    </section>
  );
}

import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { FindingKind } from "../../analysis/findings.ts";
import type { Step } from "../../analysis/steps.ts";
import { Detail } from "./detail.tsx";
import { Filmstrip } from "./filmstrip.tsx";
import { FindingsBar, Header } from "./header.tsx";
import { fitsSearch, toneOf } from "./labels.ts";
import { Lanes } from "./lanes.tsx";
import type { ShownLog } from "./shown-log.ts";
import { StepList } from "./step-list.tsx";

const PLAY_MS = 900;

const entryInUrl = (): number | undefined => Number(/^#(?:entry=)?(\d+)$/.exec(location.hash)?.[1]) || undefined;

function shownSteps(log: ShownLog, kind: FindingKind | undefined, query: string): Step[] {
  const found = log.summary.findings.find((finding) => finding.kind === kind)?.entries;
  const chosen = found && new Set(found.map(log.stepOf));
  const entry = /^#(\d+)$/.exec(query.trim())?.[1];
  if (entry) return [log.stepOf(Number(entry)) ?? []].flat();
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return log.steps.filter((step) => (chosen?.has(step) ?? true) && (words.length === 0 || fitsSearch(step, words)));
}

export function App({ log }: { log: ShownLog }): JSX.Element {
  const [entry, setEntry] = useState(entryInUrl);
  const [query, setQuery] = useState("");
  const [kind, setKind] = useState<FindingKind>();
  const [isPlaying, setPlaying] = useState(false);
  const search = useRef<HTMLInputElement>(null);
  const wasLive = useRef(false);
  wasLive.current ||= log.isLive;

  const steps = useMemo(() => shownSteps(log, kind, query), [log, kind, query]);
  // With nothing chosen: the newest call of a live run, else the first thing that went wrong.
  const opening = useMemo(() => {
    const calls = steps.filter((step) => step.kind === "call");
    if (wasLive.current) return calls.at(-1) ?? steps.at(-1);
    return calls.find((step) => toneOf(step) !== "ok") ?? calls[0] ?? steps[0];
  }, [steps]);
  const selected = (entry === undefined ? undefined : log.stepOf(entry)) ?? opening;
  const index = useMemo(() => (selected ? steps.indexOf(selected) : -1), [steps, selected]);

  const select = (seq: number | undefined): void => {
    setEntry(seq);
    history.replaceState(null, "", seq === undefined ? location.pathname : `#${seq}`);
  };
  const goTo = (to: number): void => select(steps[Math.max(0, Math.min(steps.length - 1, to))]?.line.seq);
  const nextCall = (): Step | undefined => steps.find((step, at) => at > index && step.kind === "call");
  const togglePlay = (): void => {
    if (!isPlaying && !nextCall()) goTo(steps.findIndex((step) => step.kind === "call"));
    setPlaying(!isPlaying);
  };

  useLayoutEffect(() => {
    document.title = `${log.name} · tabtrail`;
    const onHash = (): void => setEntry(entryInUrl());
    addEventListener("hashchange", onHash);
    return () => removeEventListener("hashchange", onHash);
  }, [log.name]);

  useEffect(() => {
    if (!isPlaying) return undefined;
    const next = nextCall();
    const timer = setTimeout(() => (next ? select(next.line.seq) : setPlaying(false)), PLAY_MS);
    return () => clearTimeout(timer);
  }, [isPlaying, selected?.line.seq]);

  const onKey = useRef<(event: KeyboardEvent) => void>(() => {});
  onKey.current = (event) => {
    const isTyping = event.target === search.current;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (isTyping && !/^(Escape|Enter|ArrowDown|ArrowUp)$/.test(event.key)) return;
    const actions: [RegExp, () => void][] = [
      [/^(ArrowDown|ArrowRight|j)$/, () => goTo(index + 1)],
      [/^(ArrowUp|ArrowLeft|k)$/, () => goTo(index - 1)],
      [/^Home$/, () => goTo(0)],
      [/^End$/, () => (log.isLive ? select(undefined) : goTo(steps.length))],
      [/^ $/, togglePlay],
      [/^\/$/, () => search.current?.select()],
      [/^Escape$/, () => (setQuery(""), setKind(undefined), search.current?.blur())],
      [isTyping ? /^Enter$/ : /$^/, () => search.current?.blur()],
    ];
    const action = actions.find(([keys]) => keys.test(event.key));
    if (!action) return;
    event.preventDefault();
    action[1]();
  };
  useLayoutEffect(() => {
    const listener = (event: KeyboardEvent): void => onKey.current(event);
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  }, []);

  const narrow = (change: () => void): void => {
    change();
    select(undefined);
  };
  return (
    <>
      <Header log={log} query={query} search={search} onQuery={(text) => narrow(() => setQuery(text))} />
      <FindingsBar log={log} chosen={kind} onChoose={(chosen) => narrow(() => setKind(chosen))} />
      <Lanes log={log} selected={selected} onSelect={select} />
      <main>
        <section class="steps" aria-label="Steps">
          <div class="transport">
            <button type="button" title="Previous (←)" aria-label="Previous" onClick={() => goTo(index - 1)}>
              ‹
            </button>
            <button type="button" class="play" title="Space" onClick={togglePlay}>
              {isPlaying ? "Pause" : "Play"}
            </button>
            <button type="button" title="Next (→)" aria-label="Next" onClick={() => goTo(index + 1)}>
              ›
            </button>
            <span class="faint">
              {index + 1 || "–"} of {steps.length.toLocaleString("en")}
              {steps.length < log.steps.length && " that fit"}
            </span>
          </div>
          <StepList log={log} steps={steps} index={index} />
        </section>
        {selected ? (
          <Detail key={selected.line.seq} log={log} step={selected} entry={entry} />
        ) : (
          <p class="empty">
            {log.steps.length > 0 ? "Nothing fits. Esc shows everything again." : "Nothing is on record yet."}
          </p>
        )}
      </main>
      <Filmstrip log={log} selected={selected} />
    </>
  );
}

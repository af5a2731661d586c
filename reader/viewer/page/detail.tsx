import type { JSX } from "preact";
import { candidatesOf, duringOf, isTabEvent, showText, type TabLine } from "../../log/model.ts";
import { type CallStep, overlapsOf, type Step } from "../../analysis/steps.ts";
import {
  AFTER_A_WAIT,
  BY_THE_HARNESS,
  describeDecision,
  describeOutcome,
  describeTabEvent,
  duration,
  shortTab,
} from "../../log/words.ts";
import { Commands, reveal } from "./commands.tsx";
import { Picture } from "./filmstrip.tsx";
import { titleOf, toneOf } from "./labels.ts";
import type { ShownLog } from "./shown-log.ts";
import { Value } from "./value.tsx";

const MAX_LINKS = 20;
const MAX_EVENTS = 500;

function Links({ entries }: { entries: number[] }): JSX.Element {
  const links = entries
    .slice(0, MAX_LINKS)
    .flatMap((seq, index) => [index > 0 && ", ", <a href={`#${seq}`}>#{seq}</a>]);
  return <>{[...links, entries.length > MAX_LINKS && " and more"]}</>;
}

function Stage({ log, step }: { log: ShownLog; step: CallStep }): JSX.Element | null {
  const { seq, action } = step.line;
  const own = log.recordOf(seq);
  const earlier = own
    ? undefined
    : log.calls.findLast(({ line }) => line.seq < seq && line.action.tab === action.tab && log.recordOf(line.seq));
  const record = own ?? (earlier && log.recordOf(earlier.line.seq));
  if (!record) return null;
  const click = own?.click;
  return (
    <>
      {click && click.file !== record.file && (
        <figure>
          <Picture log={log} record={click} click={click} />
          <figcaption>Before, and where it clicked</figcaption>
        </figure>
      )}
      <figure>
        <Picture log={log} record={record} click={click} />
        <figcaption>
          {earlier ? `As #${record.entry} left it` : "After"}
          {record.late && "; later input had already reached the tab"}
        </figcaption>
      </figure>
    </>
  );
}

function TabEvents({ lines, entry }: { lines: TabLine[]; entry: number | undefined }): JSX.Element {
  return (
    <section>
      <h3>Tab events</h3>
      {lines
        .filter(({ seq }, index) => index < MAX_EVENTS || seq === entry)
        .map((line) => {
          const { seq, tab } = line;
          const candidates = candidatesOf(line);
          const during = duringOf(tab);
          return (
            <p key={seq} class="item" aria-current={seq === entry} ref={seq === entry ? reveal : null}>
              <a href={`#${seq}`}>#{seq}</a>
              <span class="what">
                <Value value={`Tab ${shortTab(tab.id)} ${describeTabEvent(tab)}`} />
              </span>
              <span class="faint">
                {candidates.length > 1 ? (
                  <>
                    by one of <Links entries={candidates} />
                  </>
                ) : tab.by === "agentenv" ? (
                  BY_THE_HARNESS
                ) : typeof tab.entry === "number" ? (
                  <>
                    by {tab.link === "exact" || tab.link === "async" ? "command" : showText(tab.link)}{" "}
                    <Links entries={[tab.entry]} />
                  </>
                ) : during.length > 0 ? (
                  <>
                    by the page, during <Links entries={during} />
                  </>
                ) : (
                  "by the page"
                )}
                {tab.link === "async" && `, ${AFTER_A_WAIT}`}
              </span>
            </p>
          );
        })}
    </section>
  );
}

function CallFacts({ log, step }: { log: ShownLog; step: CallStep }): JSX.Element {
  const { action } = step.line;
  const { args, error, result, url, call, origin, traceparent } = action;
  const decision = describeDecision(action);
  const overlaps = overlapsOf(step);
  const where = { page: url, tab: action.tab && shortTab(action.tab), origin, "call id": call, traceparent };
  return (
    <>
      {decision && <p class="note warn">Policy, {decision}</p>}
      {error && (
        <p class={`note ${toneOf(step)}`}>
          <Value value={error} />
        </p>
      )}
      {overlaps.length > 0 && (
        <p class="note warn">
          Overlaps <Links entries={overlaps} />. A command marked shared may be any of these calls'.
        </p>
      )}
      {action.scrubbed && <p class="note warn">Text in this entry was lost to a known secret.</p>}
      <div class="stage">
        <Stage log={log} step={step} />
        <section>
          <h3>Arguments</h3>
          {args ? <Value value={args} /> : <span class="faint">Not kept for a call that reads</span>}
        </section>
        <section>
          <h3>Where</h3>
          <Value value={Object.fromEntries(Object.entries(where).filter(([, value]) => value !== undefined))} />
        </section>
      </div>
      {result !== undefined && (
        <section>
          <h3>Result</h3>
          <Value value={result} />
        </section>
      )}
    </>
  );
}

export function Detail({ log, step, entry }: { log: ShownLog; step: Step; entry: number | undefined }): JSX.Element {
  const { line } = step;
  const call = step.kind === "call" ? step.line.action : undefined;
  const { seq, at, ...body } = line;
  const tabEvents = step.kind !== "line" ? step.tabEvents : isTabEvent(line) ? [line] : [];
  const facts = [line.action?.who, call?.tool, typeof call?.ms === "number" && duration(call.ms), at].filter(Boolean);
  return (
    <article aria-label="Details">
      <h2>
        <span>{titleOf(step)}</span>
        {call && <span class={`tag ${toneOf(step)}`}>{describeOutcome(call)}</span>}
      </h2>
      <p class="faint facts">
        <a href={`#${seq}`}>#{seq}</a> · {facts.map(showText).join(" · ")}
      </p>
      {step.kind === "call" && <CallFacts log={log} step={step} />}
      {tabEvents.length > 0 && <TabEvents lines={tabEvents} entry={entry} />}
      {step.kind === "line" ? (
        <section>
          <h3>The line</h3>
          <Value value={body} />
        </section>
      ) : (
        <Commands commands={step.commands} entry={entry} />
      )}
    </article>
  );
}

import { hash } from "node:crypto";
import { UsageError } from "../../common/errors.ts";
import { SeqSet } from "../../common/seq-set.ts";
import { PAGE_DRIVER_USER } from "../../protocol/playwright-error-text.ts";
import type { Call, Line } from "../../protocol/log-line-schemas.ts";
import { VERSION } from "../../protocol/version.ts";
import { wentWrong } from "../analysis/entry-filter.ts";
import {
  type CommandLine,
  candidatesOf,
  duringOf,
  isTabEvent,
  showText,
  type TabLine,
} from "../log/line-types-and-guards.ts";
import type { CallStep } from "../analysis/steps.ts";
import { describeLine, describeOutcome, describeTabEvent } from "../log/describe-lines.ts";
import { jsonItems, type Run } from "./open-run.ts";

type Attributes = Record<string, unknown>;
interface Context {
  traceId: string;
  spanId: string;
}

export type KeyValue = { key: string; value: Record<string, string | number | boolean> };

/** A span as OTLP/JSON has it. */
export interface Span extends Context {
  parentSpanId?: string | undefined;
  name: string;
  kind: number;
  startTimeUnixNano: string;
  endTimeUnixNano: string;
  attributes: KeyValue[];
  events: { timeUnixNano: string; name: string; attributes: KeyValue[] }[];
  status: { code: number; message?: string };
  links: Context[];
}

/** As many spans of one run as go into one request to a collector. */
export interface Batch {
  resource: KeyValue[];
  spans: Span[];
}

export const SCOPE = { name: "tabtrail", version: VERSION };
const KIND = { internal: 1, server: 2, client: 3 };
const STATUS_ERROR = 2;
/** The SDK's default. */
const MAX_LINKS = 128;

function attributes(values: Attributes): KeyValue[] {
  return Object.entries(values).flatMap(([key, value]): KeyValue | [] => {
    if (value === undefined || value === null) return [];
    if (typeof value === "boolean") return { key, value: { boolValue: value } };
    if (typeof value === "number")
      return { key, value: Number.isSafeInteger(value) ? { intValue: value } : { doubleValue: value } };
    return { key, value: { stringValue: typeof value === "string" ? value : JSON.stringify(value) } };
  });
}

const nanos = ({ at }: Line, laterMs: unknown = 0): string =>
  String(BigInt(Math.max(0, Math.round((Date.parse(showText(at)) || 0) + (Number(laterMs) || 0)))) * 1_000_000n);
const urlOf = (url: unknown): string | undefined => (url === undefined ? undefined : showText(url));

/** Every call's `via` is "mcp", a harness's and a person's too. One that was interrupted has no id, and nor has an older log. */
const cameByMcp = ({ meta, user }: Call): boolean =>
  meta?.jsonrpc_id !== undefined || showText(user).split(":")[0] === PAGE_DRIVER_USER;

function eventOf(line: TabLine): Span["events"][number] {
  const { event, id, url, by, link, entry } = line.tab;
  const candidates = candidatesOf(line);
  const during = duringOf(line.tab);
  return {
    timeUnixNano: nanos(line),
    name: `tab.${showText(event)}`,
    attributes: attributes({
      "url.full": urlOf(url),
      "tabtrail.seq": line.seq,
      "tabtrail.tab": id,
      "tabtrail.by": by,
      "tabtrail.link": link,
      "tabtrail.or_page": line.tab.or_page,
      "tabtrail.entry": entry,
      "tabtrail.candidates": candidates.length > 1 ? candidates : undefined,
      "tabtrail.during": during.length > 0 ? during : undefined,
      "tabtrail.description": describeTabEvent(line.tab),
    }),
  };
}

/** Makes one run's spans. Ids come from the log, so a second export gives the same ones. */
class SpanBuilder {
  readonly #run: Run;
  readonly #shared = new SeqSet();

  constructor(run: Run) {
    this.#run = run;
  }

  async *all(): AsyncGenerator<Span> {
    for await (const step of this.#run.steps()) {
      if (step.kind === "line") {
        yield* this.#spansOfLine(step.line);
        continue;
      }
      if (step.kind === "call") yield this.#call(step);
      for (const line of step.commands) {
        if (this.#shared.has(line.seq)) continue;
        if (candidatesOf(line).length > 1) this.#shared.add(line.seq);
        yield this.#command(
          line,
          step.kind === "call" ? [] : step.tabEvents.filter(({ tab }) => tab.entry === line.seq),
        );
      }
    }
  }

  #contextOf(seq: number): Context & { parentSpanId?: string | undefined } {
    const digest = hash("sha256", `${this.#run.id} ${seq}`);
    const [, traceId = digest.slice(0, 32), parentSpanId] = this.#run.traceparentsByCall.get(seq)?.split("-") ?? [];
    return { traceId, spanId: digest.slice(32, 48), parentSpanId };
  }

  #span(line: Line, name: string, kind: number, own: Attributes, events: TabLine[]): Span {
    const { who, acts, tab, url, ok, ms, reason, error, scrubbed } = line.action ?? {};
    const failed = line.action ? ok === false : wentWrong(line);
    return {
      ...this.#contextOf(line.seq),
      name,
      kind,
      startTimeUnixNano: nanos(line),
      endTimeUnixNano: nanos(line, ms),
      attributes: attributes({
        ...own,
        "url.full": urlOf(url),
        "error.type": failed ? (reason ?? (kind === KIND.server ? "tool_error" : "_OTHER")) : undefined,
        "tabtrail.seq": line.seq,
        "tabtrail.who": who,
        "tabtrail.acts": acts,
        "tabtrail.tab": tab,
        "tabtrail.scrubbed": scrubbed,
      }),
      events: events.map(eventOf),
      status: failed
        ? { code: STATUS_ERROR, message: showText(error ?? (line.action ? describeOutcome(line.action) : name)) }
        : { code: 0 },
      links: [],
    };
  }

  #call({ line, tabEvents }: CallStep): Span {
    const { tool, call, args, result, rule, decision, meta } = line.action;
    const isMcp = cameByMcp(line.action);
    const own = {
      "mcp.method.name": isMcp ? "tools/call" : undefined,
      "jsonrpc.request.id": meta?.jsonrpc_id === undefined ? undefined : showText(meta.jsonrpc_id),
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": tool,
      "gen_ai.tool.call.id": call,
      "gen_ai.tool.call.arguments": args,
      "gen_ai.tool.call.result": result === undefined ? undefined : showText(result),
      "tabtrail.rule": rule,
      "tabtrail.decision": decision,
    };
    const [operation, kind] = isMcp ? ["tools/call", KIND.server] : ["execute_tool", KIND.internal];
    return this.#span(line, `${operation} ${showText(tool)}`, kind, own, tabEvents);
  }

  /** A shared command has no parent, since that would be a guess, and links to each candidate. */
  #command(line: CommandLine, events: TabLine[]): Span {
    const { method, params } = line.action;
    const own = { "rpc.system.name": "cdp", "rpc.method": method, "tabtrail.params": params };
    const span = this.#span(line, showText(method), KIND.client, own, events);
    // A call that came as ops has the seq of its first.
    if (line.seq === line.action.for) span.spanId = this.#contextOf(-line.seq).spanId;
    const calls = candidatesOf(line)
      .slice(0, MAX_LINKS)
      .map((seq) => this.#contextOf(seq));
    const [parent] = calls;
    if (parent && calls.length === 1) return { ...span, traceId: parent.traceId, parentSpanId: parent.spanId };
    return { ...span, links: calls.map(({ traceId, spanId }) => ({ traceId, spanId })) };
  }

  /** What belongs to no call is a span of no length. */
  #spansOfLine(line: Line): Span[] {
    if (isTabEvent(line)) return [this.#span(line, `tab ${showText(line.tab.event)}`, KIND.internal, {}, [line])];
    const name = line.gap ? "log gap" : line.action ? showText((line.action as Attributes).op) : "browser crashed";
    return wentWrong(line) || line.action
      ? [this.#span(line, name, KIND.internal, { "tabtrail.description": describeLine(line) }, [])]
      : [];
  }
}

function resourceOf({ id, start, labels, episode }: Run, given: Record<string, string>): KeyValue[] {
  return attributes({
    "service.name": "tabtrail",
    "service.version": start.tabtrail,
    "service.instance.id": id,
    "tabtrail.episode": episode,
    "deployment.environment.name": start.environment,
    ...Object.fromEntries(Object.entries(labels).map(([key, value]) => [`tabtrail.label.${key}`, value])),
    ...given,
  });
}

/** A `ResourceSpans` of OTLP/JSON, as the text on either side of its list of spans. */
function envelope(resource: KeyValue[]): [string, string] {
  const [attributes, scope] = [JSON.stringify(resource), JSON.stringify(SCOPE)];
  return [`{"resource":{"attributes":${attributes}},"scopeSpans":[{"scope":${scope},"spans":[`, "]}]}"];
}

/** The runs as one OTLP/JSON document on one line, a piece at a time. `resource` adds to each run's attributes. */
export async function* toOtlp(
  runs: AsyncIterable<Run> | Iterable<Run>,
  resource: Record<string, string> = {},
): AsyncGenerator<string> {
  let lead = "";
  yield '{"resourceSpans":[';
  for await (const run of runs) {
    const [open, close] = envelope(resourceOf(run, resource));
    yield lead + open;
    yield* jsonItems(new SpanBuilder(run).all(), ",");
    yield close;
    lead = ",";
  }
  yield "]}\n";
}

const BATCH = { spans: 512, characters: 1024 * 1024 };

export async function* otlpBatches(run: Run, given: Record<string, string>): AsyncGenerator<Batch> {
  const resource = resourceOf(run, given);
  const spans: Span[] = [];
  let characters = 0;
  for await (const span of new SpanBuilder(run).all()) {
    characters += JSON.stringify(span).length;
    if (spans.push(span) < BATCH.spans && characters < BATCH.characters) continue;
    characters = 0;
    yield { resource, spans: spans.splice(0) };
  }
  if (spans.length > 0) yield { resource, spans };
}

/** Parses an `OTEL_*` list: `key=value,key=value`, percent-encoded. A value may be a credential, so the error quotes none. */
export function keyValues(text: string | undefined, variable: string): Record<string, string> {
  const pairs = (text ?? "").split(",").filter((pair) => pair.trim() !== "");
  return Object.fromEntries(
    pairs.map((pair) => {
      const [, key, value = ""] = /^\s*([^=\s]+)\s*=(.*)$/s.exec(pair) ?? [];
      if (key === undefined) throw new UsageError(`${variable} must be a list of key=value`);
      return [
        key,
        new URLSearchParams(`_=${value.trim().replaceAll("+", "%2B").replaceAll("&", "%26")}`).get("_") ?? "",
      ];
    }),
  );
}

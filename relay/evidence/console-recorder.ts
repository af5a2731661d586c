import type { Protocol } from "devtools-protocol";
import { cutEnd } from "../../protocol/playwright-error-text.ts";
import type { ConsoleLine } from "../../protocol/console-line-schema.ts";
import type { CreditFields } from "../../protocol/request-line-schema.ts";
import type { CdpEvent } from "../cdp/message.ts";
import type { PrivacyGate } from "../privacy/privacy-gate.ts";
import type { Tab } from "../tabs/tab.ts";
import type { Requester } from "./request-recorder.ts";
import type { SealedJsonlFile } from "./side-file.ts";

type RemoteObject = Protocol.Runtime.RemoteObject;
type Said = Pick<ConsoleLine, "source" | "level"> & {
  values: string[];
  url: string | undefined;
  line: number | undefined;
  stack: Protocol.Runtime.StackTrace | undefined;
};
type Held = Said & Pick<ConsoleLine, "at" | "withheld"> & { nearSecretField: boolean; credit: Promise<CreditFields> };

const MAX_PER_TICK = 200;
const MAX_VALUES = 32;
const MAX_TEXT = 4096;
/** A page may log a secret key by key, and no single key can be searched for. */
const AFTER_SECRET_KEY_MS = 500;

const levelOf = (level: string): ConsoleLine["level"] =>
  level === "error" || level === "assert"
    ? "error"
    : level === "warning"
      ? level
      : /debug|verbose/.test(level)
        ? "debug"
        : "info";

/** An object is shown as JSON, as far as Chromium's preview of it goes, so that its keys can say what is a credential. */
function textOf({ type, subtype, value, unserializableValue, description, preview }: RemoteObject): string {
  if (!preview || (subtype !== undefined && subtype !== "array"))
    return value === undefined ? (unserializableValue ?? description ?? type) : String(value);
  const entries = preview.properties.map(({ name, type: kind, value: shown = kind }) => [name, shown] as const);
  return JSON.stringify(subtype === "array" ? entries.map(([, shown]) => shown) : Object.fromEntries(entries));
}

function saidIn(event: CdpEvent): Said | undefined {
  if (event.method === "Log.entryAdded") {
    const { source, level, text, url, lineNumber: line, stackTrace: stack } = event.params.entry;
    // A worker's messages come from its own session.
    return source === "worker"
      ? undefined
      : { source: "browser", level: levelOf(level), values: [text], url, line, stack };
  }
  if (event.method === "Runtime.exceptionThrown") {
    const { text, exception, url, lineNumber: line, stackTrace: stack } = event.params.exceptionDetails;
    // The watcher's labels end in a symbol that is thrown.
    if (exception?.type === "symbol") return undefined;
    return {
      source: "exception",
      level: "error",
      values: exception ? [text, textOf(exception)] : [text],
      url,
      line,
      stack,
    };
  }
  if (event.method !== "Runtime.consoleAPICalled" || /^(clear|endGroup)$/.test(event.params.type)) return undefined;
  const { type, args, stackTrace: stack } = event.params;
  const { url, lineNumber: line } = stack?.callFrames[0] ?? {};
  return { source: "console", level: levelOf(type), values: args.slice(0, MAX_VALUES).map(textOf), url, line, stack };
}

/** Records what a tab's frames and workers say on the console, and the errors that they do not catch. */
export class ConsoleRecorder {
  readonly #tab: Tab;
  readonly #file: SealedJsonlFile;
  readonly #gate: PrivacyGate;
  readonly #maxFileBytes: number;
  readonly #tickMs: number;
  #held: Held[] = [];
  #written = Promise.resolve();
  #timer: NodeJS.Timeout | undefined;
  #secretKeyAt = Number.NEGATIVE_INFINITY;

  constructor(
    tab: Tab,
    credit: Requester["credit"],
    parts: { file: SealedJsonlFile; gate: PrivacyGate; maxBytes: number; tickMs: number },
  ) {
    this.#tab = tab;
    this.#file = parts.file;
    this.#gate = parts.gate;
    this.#maxFileBytes = parts.maxBytes;
    this.#tickMs = parts.tickMs;
    tab.on("attached", (session) =>
      tab.link.tell(session, session.target?.type === "worker" ? "Runtime.enable" : "Log.enable"),
    );
    tab.on(
      "report",
      (report) => report.is === "secretInput" && !report.leaves && (this.#secretKeyAt = performance.now()),
    );
    tab.on("console", (message, renderer) => {
      const said =
        this.#held.length <= MAX_PER_TICK && this.#file.episodeBytes < this.#maxFileBytes && saidIn(message.event);
      if (said) this.#hold(said, credit({ stack: said.source === "console" ? said.stack : undefined, renderer }));
    });
  }

  /** Settles when all that has been said so far is written. */
  finish(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#held.length > 0) this.#written = this.#write(this.#held.splice(0), this.#written);
    return this.#written;
  }

  /**
   * A script can fill a secret field and log its value with no event between, so the fields are read first. On a busy
   * page a later read can end sooner, so each batch also waits for the one before.
   */
  async #write(held: Held[], earlier: Promise<void>): Promise<void> {
    const [fieldsRead] = await Promise.all([this.#gate.pass([this.#tab]), earlier]);
    const lines = await Promise.all(held.map((each) => this.#lineOf(each, fieldsRead)));
    const [last] = lines.slice(-1);
    const texts = lines.map((line) => JSON.stringify(line));
    const fillsFile = this.#file.episodeBytes + Buffer.byteLength(texts.join("\n")) >= this.#maxFileBytes;
    const full = { at: last?.at, tab: this.#tab.id, source: "browser", level: "warning", withheld: "too_many" };
    if (fillsFile) this.#file.onOmitted("cap");
    if (held.length > MAX_PER_TICK) this.#file.onOmitted("too_many");
    this.#file.write(fillsFile ? [...texts, JSON.stringify(full)] : texts);
  }

  #hold(said: Said, credit: Promise<CreditFields>): void {
    const followsSecretKey = said.source !== "browser" && performance.now() - this.#secretKeyAt < AFTER_SECRET_KEY_MS;
    const withheld = this.#held.length === MAX_PER_TICK ? "too_many" : followsSecretKey && "secret_field";
    const values = withheld ? [] : said.values;
    const at = new Date().toISOString();
    this.#held.push({
      ...said,
      values,
      at,
      credit,
      nearSecretField: this.#tab.hasSecretField,
      ...(withheld && { withheld }),
    });
    this.#timer ??= setTimeout(() => void this.finish(), this.#tickMs).unref();
  }

  async #lineOf(
    { at, source, level, values, url, line, credit, ...held }: Held,
    fieldsRead: boolean,
  ): Promise<ConsoleLine> {
    const known = { at, tab: this.#tab.id, source, level, ...(await credit) };
    const withheld = held.withheld ?? (!fieldsRead && held.nearSecretField && "unreadable");
    if (withheld) return { ...known, withheld };
    const kept = this.#gate.text(values.map((value) => this.#gate.consoleValue(value)).join(" "), MAX_TEXT);
    return {
      ...known,
      text: kept,
      ...(url && { url: this.#gate.text(url), ...(line !== undefined && line >= 0 && { line: line + 1 }) }),
      ...(this.#gate.secretsIn(cutEnd(values.join(" "), MAX_TEXT)).length > 0 && { scrubbed: true }),
    };
  }
}

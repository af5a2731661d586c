import { asString, type JsonObject, type Loose } from "../../common/json.ts";
import type { Command as CommandLine, Credit, Reason } from "../../protocol/lines.ts";
import { type MethodKind, methodKind } from "../../protocol/methods.ts";
import type { OnCredential } from "../../protocol/redact/url.ts";
import type { Entry, Recorder } from "../log/journal.ts";
import { type Typing, typingOf } from "../privacy/keys.ts";
import { withholdParams } from "../privacy/params.ts";
import { Withholder } from "../privacy/withhold.ts";
import { scrubOwnText } from "../privacy/own-text.ts";
import type { Verdict } from "../privacy/typing-check.ts";
import type { Actor } from "./cause.ts";
import type { Tab } from "../tabs/tab.ts";
import type { OpenCall } from "./open-call.ts";
import { creditOf } from "./open-calls.ts";

export interface CommandOrigin {
  who: string;
  connection: number;
  method: string;
  params: JsonObject;
  target: string | undefined;
  tab: Tab | undefined;
  /** The calls open when it arrived. */
  calls: readonly OpenCall[];
  onCredential?: OnCredential;
}

export interface CommandEnding {
  ok: boolean;
  error?: string;
  reason?: Reason;
  guard?: "refused";
}

const MAX_DOWNLOADS = 32;

/** One client command on record, from its arrival to its line. */
export class Command implements Actor {
  readonly who: string;
  readonly method: string;
  readonly kind: MethodKind;
  readonly params: JsonObject;
  readonly target: string | undefined;
  readonly calls: readonly OpenCall[];
  readonly credit: Credit | undefined;
  readonly typing: Typing | undefined;
  tab: Tab | undefined;

  readonly #recorder: Recorder;
  readonly #entry: Entry;
  readonly #draft: Loose<CommandLine>;
  /** Whether its text may be kept, while that is still to be found out. */
  #clearance: Promise<{ keepTyped: boolean; keepScripts: boolean; scrubbed?: true }> | undefined;

  constructor(
    recorder: Recorder,
    { who, connection, method, params, target, tab, calls, onCredential }: CommandOrigin,
  ) {
    this.#recorder = recorder;
    this.who = who;
    this.method = method;
    this.kind = methodKind(method);
    this.params = params;
    this.target = target;
    this.calls = calls;
    this.credit = creditOf(calls);
    this.typing = this.kind === "input" ? typingOf(method, params) : undefined;
    this.tab = tab;

    const acts = this.kind !== "read";
    const withheld = acts
      ? withholdParams(method, params, { keepTyped: false, keepScripts: false }, new Withholder(onCredential))
      : undefined;
    this.#draft = {
      via: "cdp",
      who,
      connection,
      method,
      acts,
      tab: tab?.id,
      url: tab?.urlForRecord,
      for: this.credit,
      params: withheld,
    };
    this.#entry = recorder.begin({ action: this.#draft });
    if (tab) this.placeIn(tab);
  }

  get seq(): number {
    return this.#entry.seq;
  }

  get isShared(): boolean {
    return this.calls.length > 1;
  }

  /** It would begin an input on a page that one of its calls was not cleared for. */
  get strays(): boolean {
    const { tab, params } = this;
    if (!tab || this.kind !== "input" || this.method === "Page.handleJavaScriptDialog") return false;
    const begins = !/^(mouseMoved|mouseReleased|keyUp|touchMove|touchEnd)$/.test(asString(params.type) ?? "");
    return begins && !this.calls.every((call) => call.mayActOn(tab, !this.isShared));
  }

  /** Also for a command whose tab is known only from its reply. */
  placeIn(tab: Tab): void {
    this.tab = tab;
    for (const call of this.calls) call.noteCommand(tab, this.kind, !this.isShared);
    const { type, x, y } = this.params;
    const [call] = this.calls;
    if (call && !this.isShared && type === "mousePressed" && typeof x === "number" && typeof y === "number") {
      call.press = { x, y, document: tab.documents };
    }
  }

  notePageTool(origin: string): void {
    const [call] = this.calls;
    if (call && !this.isShared) call.pageTool ??= { origin, tab: this.tab, documents: this.tab?.documents };
  }

  noteDownload(filename: string): void {
    for (const { downloads } of this.calls) if (downloads.length < MAX_DOWNLOADS) downloads.push(filename);
  }

  /** Its line waits for this verdict on what it typed, and so do its calls. */
  awaitVerdict(typing: Typing, verdict: Promise<Verdict>, checked?: Promise<unknown>): void {
    if (!typing.release)
      for (const { typed } of this.calls) typed.add(typing, asString(this.params.key) ?? "", verdict, checked);
    this.#clearance = verdict.then((found) => ({
      keepTyped: found === "clean",
      keepScripts: false,
      ...(found === "echo" && { scrubbed: true }),
    }));
  }

  /** Its line waits to hear whether its script may be kept. */
  awaitFields(fieldsRead: Promise<boolean>): void {
    this.#clearance = fieldsRead.then((keepScripts) => ({ keepTyped: false, keepScripts }));
  }

  /** Gives a promise when the line has to wait. */
  finish({ ok, error, reason, guard }: CommandEnding): Promise<void> | undefined {
    const ms = Math.round(performance.now() - this.#entry.began);
    if (ok && !this.#clearance && (this.#draft.url !== undefined || !this.tab)) {
      this.#recorder.succeed(this.#entry, ms);
      return undefined;
    }
    const { params, ...known } = this.#draft;
    const url = known.url ?? this.tab?.urlForRecord;
    const line = {
      ...known,
      tab: this.tab?.id,
      url,
      ok,
      ms,
      error: error && this.#ownTextOut(error),
      reason,
      guard,
      params,
    };
    if (!this.#clearance) {
      this.#recorder.end(this.#entry, { action: line });
      return undefined;
    }
    return this.#clearance.then(({ scrubbed, ...rules }) => {
      this.#recorder.end(this.#entry, {
        action: { ...line, params: withholdParams(this.method, this.params, rules), scrubbed },
      });
    });
  }

  #ownTextOut(error: string): string {
    const withholder = new Withholder();
    withholdParams(this.method, this.params, { keepTyped: false, keepScripts: false }, withholder);
    const key = this.typing?.kind === "control" ? undefined : asString(this.typing && this.params.key);
    return scrubOwnText(error, key ? [key, ...withholder.taken] : withholder.taken);
  }
}

import type { JsonObject, Loose } from "../../common/json.ts";
import { within } from "../../common/wait.ts";
import { OpError } from "../../protocol/errors.ts";
import type { Call, Decision } from "../../protocol/lines.ts";
import { INTERRUPTED } from "../../protocol/log-folder.ts";
import { PAUSE_RULE, PAUSED, type StopSwitch } from "../admission/stop-switch.ts";
import type { Recorder } from "../log/journal.ts";
import type { SecretStore } from "../privacy/store.ts";
import type { Tab } from "../tabs/tab.ts";
import { type CallEnding, callText, draftArgs, previewArgs } from "../privacy/tool-text.ts";
import { type CallRequest, OpenCall } from "./open-call.ts";
import type { OpenCalls } from "./open-calls.ts";

/** What ending a call asks of the browser. */
export interface Pages {
  tabs(): Tab[];
  readFields(tab: Tab): Promise<boolean>;
  flushKeys(tab: Tab, alone: boolean): void;
  keepFrame(call: OpenCall): void;
}

export interface CallsParts {
  open: OpenCalls;
  recorder: Recorder;
  secrets: SecretStore;
  pages: Pages;
  stop: StopSwitch;
  keepResults: boolean;
  requireLog: boolean;
}

const MAX_TABS_READ = 64;
const READ_WAIT_MS = 250;

function identity({ role, tool, id, acts, user, traceparent, rule, decision }: CallRequest): Loose<Call> {
  return { via: "mcp", who: role, tool, call: id, user, acts, traceparent, rule, decision };
}

/** A call's life on record: begin, activate, and its end, whether told, expired or interrupted. */
export class Calls {
  readonly #parts: CallsParts;
  readonly #stateByCall = new WeakMap<OpenCall, { expiry: NodeJS.Timeout; undecided: boolean }>();
  readonly #ending = new Set<Promise<void>>();

  constructor(parts: CallsParts) {
    this.#parts = parts;
  }

  begin(request: CallRequest): number {
    const { open, recorder, stop } = this.#parts;
    const requireLog = this.#parts.requireLog || request.requireLog;
    const why = this.#parts.requireLog ? "the relay runs with --require-log" : "this call must be logged";
    const unloggable = (): OpError =>
      new OpError("device_unavailable", `the log cannot be written, and ${why}`, "no", "log_required");
    open.checkRoom(request.user);
    if (requireLog && !recorder.commitDrafts()) throw unloggable();

    const { args, undecided } = draftArgs(request, this.#parts.secrets);
    const draft = { ...identity(request), held: request.held || undefined, args };
    const call = new OpenCall(request, recorder.begin({ action: draft }));
    const refused = { ...draft, ok: false, ms: 0, reason: "refused" } as const;
    if (!recorder.commitDrafts() && requireLog) {
      recorder.end(call.entry, { action: refused });
      throw unloggable();
    }
    if (stop.isPaused && request.acts) {
      recorder.end(call.entry, { action: { ...refused, error: PAUSED, rule: PAUSE_RULE, decision: "denied" } });
      recorder.sync();
      throw new OpError("permission_denied", `${PAUSED} (rule "${PAUSE_RULE}")`, "yes");
    }
    open.add(call);
    const error = `it was never said to have ended within ${request.withinS} s`;
    const expiry = setTimeout(
      () => void this.#finish(call, { ok: false, reason: "expired", error }),
      request.withinS * 1000,
    );
    this.#stateByCall.set(call, { expiry: expiry.unref(), undecided });
    return call.entry.seq;
  }

  /** `user` is given when the request came with a user's token, which reaches that user's calls alone. */
  activate(entry: number, decision?: Decision, user?: string): void {
    const { open, recorder, stop } = this.#parts;
    const call = this.#find(entry, user);
    const { action } = call.entry.draft;
    call.decision = decision ?? call.decision;
    const mayGo = !(stop.isPaused && call.request.acts);
    if (action?.via === "mcp")
      recorder.amend(call.entry, { action: { ...action, decision: call.decision, held: call.held && !mayGo } });
    if (!recorder.commitDrafts() && call.request.requireLog)
      throw new OpError("device_unavailable", "the log cannot be written");
    if (!mayGo) throw new OpError("permission_denied", PAUSED);
    open.activate(call);
  }

  /** Its arguments as a person may see them before it runs, and before scrubbing. */
  async preview(entry: number, user?: string): Promise<JsonObject> {
    const { request } = this.#find(entry, user);
    const { pages } = this.#parts;
    const tabs = pages.tabs();
    const read = await Promise.all(tabs.slice(0, MAX_TABS_READ).map((tab) => pages.readFields(tab)));
    return previewArgs(
      request,
      tabs.some((tab, index) => tab.hasSecretField || !read[index]),
      this.#parts.secrets,
    );
  }

  /** Credit stops at once. Settles when the line is written. */
  async end(entry: number, ending: CallEnding, user?: string): Promise<OpenCall> {
    const call = this.#find(entry, user);
    await this.#finish(call, ending);
    return call;
  }

  browserCrashed(): void {
    for (const call of this.#parts.open.all()) call.lostToCrash = true;
  }

  async interruptAll(): Promise<void> {
    for (const call of this.#parts.open.all()) void this.#finish(call, INTERRUPTED);
    await Promise.all(this.#ending);
  }

  #find(entry: number, user: string | undefined): OpenCall {
    const call = this.#parts.open.get(entry);
    if (!call) throw new OpError("invalid_argument", `entry ${entry} is no open call: it is unknown, ended or expired`);
    if (user !== undefined && call.request.user !== user) {
      throw new OpError("permission_denied", `entry ${entry} is another user's call`);
    }
    return call;
  }

  #finish(call: OpenCall, ending: CallEnding): Promise<void> {
    this.#parts.open.remove(call);
    clearTimeout(this.#stateByCall.get(call)?.expiry);
    const written = this.#write(call, ending).finally(() => this.#ending.delete(written));
    this.#ending.add(written);
    return written;
  }

  async #write(call: OpenCall, told: CallEnding): Promise<void> {
    const { recorder, secrets, pages, keepResults } = this.#parts;
    const ending = { ...told, result: keepResults ? told.result : undefined };
    const { ok } = ending;
    const { tab, typed } = call;
    const url = tab?.url;
    const ms = Math.round(performance.now() - call.entry.began);

    const touched = [...call.crashesByTab.keys()];
    // Names of elements come from an earlier result, and the fields were read when that call ended.
    const hasNews = Object.keys(ending.meta ?? {}).some((key) => key !== "elements");
    const needsFields = this.#stateByCall.get(call)?.undecided || !ok || ending.result !== undefined || hasNews;
    const tabs = touched.length > 0 || !needsFields ? touched : pages.tabs().slice(0, MAX_TABS_READ);
    const reading = Promise.all(tabs.map((each) => pages.readFields(each)));
    await tab?.vetting;
    await typed.checked;
    for (const each of touched) pages.flushKeys(each, typed.isOneKey);
    await typed.decided;
    // The agent waits for a slow page only when this line could hold one of its secrets. Otherwise it waits a moment,
    // so that its next call cannot unmask a field in a closed shadow root before the watcher has found it.
    const fieldsRead = (await (needsFields ? reading : within(READ_WAIT_MS, reading, [false]))).every(Boolean);

    const reason = ok ? undefined : (ending.reason ?? call.mishap);
    const text = callText(
      call,
      ending,
      { fieldsRead, nearSecretField: tabs.some((each) => each.hasSecretField) },
      secrets,
    );
    const origin = call.pageTool?.origin;
    recorder.end(call.entry, {
      action: {
        ...identity(call.request),
        decision: told.decision ?? call.decision,
        held: call.request.held ? call.held : undefined,
        origin,
        tab: tab?.id,
        url,
        ok,
        ms,
        reason,
        secret_fields: call.secretFields.size > 0 ? [...call.secretFields] : undefined,
        ...text,
      },
    });
    recorder.sync();
    if (call.request.acts && !call.held && reason !== "refused" && reason !== "interrupted") pages.keepFrame(call);
  }
}

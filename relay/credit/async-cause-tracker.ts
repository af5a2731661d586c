import type { Protocol } from "devtools-protocol";
import { setRecent } from "../../common/recent-set.ts";
import { ignore, PendingWork, within } from "../../common/promise-helpers.ts";
import { type Actor, type Cause, type MaybeCause, haveOneCredit, isReading } from "./cause.ts";
import type { MayBePages, CompetingPageWork } from "./competing-page-work.ts";
import { isClientFrame, sourcesOf } from "./script-stack-matching.ts";
import type { SessionState } from "../cdp/session-state.ts";
import type { Tab } from "../tabs/tab.ts";

type Stack = Protocol.Runtime.StackTrace;

interface Labelled {
  actor: Actor;
  at: number;
}

/** Awaits, timers and callbacks between an input and what it causes. */
const MAX_DEPTH = 256;
/** Each `MessageChannel` on the way has to be asked about. */
const MAX_LOOK_UPS = 32;
const LOOK_UP_MS = 2000;
/** After a call's end, or after an input outside any call. */
const LINGER_MS = 2000;
const TURN_ON_MS = 500;
const MAX_LABELS = 4096;

/** Which scripts are worth following. Their text decides nothing about credit. */
const MAY_LEAD_ON =
  /\blocation(\.\w+)?\s*=[^=]|\b(assign|reload|navigate|pushState|replaceState|click|submit|requestSubmit|dispatchEvent|fetch|fill|selectOptions|setInputFiles)\s*\(|\blocation\.replace\b/;

/**
 * Ties work that runs after an await or a timer to the input or script that started it. The watcher labels the bottom
 * of each async stack, and V8 carries the label along. Keeping those stacks makes every `await` slower, so they are on
 * from a call's first input until just after its end.
 */
export class AsyncCauseTracker {
  readonly #tab: Tab;
  readonly #activity: CompetingPageWork;
  /** The current call's inputs and scripts. Cleared when another call acts, so leftover timers count as the page's. */
  readonly #actorsByLabel = new Map<string, Labelled>();
  readonly #lookUps = new PendingWork();
  readonly #unlabelled = new WeakSet<SessionState>();
  /** The latest command that is being followed. */
  #following: Actor | undefined;
  #lastLabelled: Actor | undefined;
  #linger: NodeJS.Timeout | undefined;
  #isOn = false;
  #onceOff: (() => void) | undefined;

  constructor(tab: Tab, activity: CompetingPageWork) {
    this.#tab = tab;
    this.#activity = activity;
    // The code that opened a dialog has waited for its answer.
    tab.on("dialogClosed", () => this.#following && activity.noteAnswer(this.#lastLabelled));
  }

  /** Gives what an input has to wait for. The renderer would let it overtake the command that turns the stacks on. */
  prepare(input: Actor): Promise<unknown> | undefined {
    this.#stopForAnother(input);
    const turningOn = this.#follow(input);
    return turningOn && !this.#tab.isBlocked ? within(TURN_ON_MS, turningOn, undefined) : undefined;
  }

  /** Calls `send`. For a script that may start async work, sets a stack label before it and clears it after. */
  around(actor: Actor, send: () => void): void {
    // Closing a dialog resumes the handler that opened it, so follow it until the answering call ends.
    if (actor.method === "Page.handleJavaScriptDialog" && this.#following) this.#lingerAfter((this.#following = actor));
    const isScript =
      actor.kind === "script" &&
      actor.renderer === this.#tab.id &&
      !isReading(actor) &&
      sourcesOf(actor.params).some((source) => MAY_LEAD_ON.test(source));
    // Playwright tidies up after an answered dialog by script, often once its call has ended.
    const isLeftover = actor.kind === "script" && actor.calls.length === 0 && actor.who === this.#following?.who;
    if (isScript || !isLeftover) this.#stopForAnother(actor);
    if (!isScript) return send();
    void this.#follow(actor);
    this.labelled(String(actor.seq), actor);
    this.#label(String(actor.seq));
    send();
    this.#label("");
  }

  labelled(label: string, actor: Actor): void {
    if (!this.#following) return;
    this.#lastLabelled = actor;
    setRecent(this.#actorsByLabel, label, { actor, at: performance.now() }, MAX_LABELS);
  }

  /** The cause of whatever was asked for from this stack. */
  causeOf(stack: Stack | undefined): MaybeCause {
    if (!stack || this.#actorsByLabel.size === 0) return undefined;
    const found = this.#walk([stack], this.#actorsByLabel, this.#activity.judge(stack), MAX_LOOK_UPS);
    return found instanceof Promise ? this.#lookUps.add(within(LOOK_UP_MS, found, undefined)) : found;
  }

  /** A label is set by an exception, which would halt the page for a client that pauses on those. */
  stopLabelling(renderer: string): void {
    const { link, script, worlds, session } = this.#tab;
    const stopping = { source: `${script.name}.input.stopLabelling()`, worldName: script.name, runImmediately: true };
    const own = worlds.of(renderer)?.session ?? session;
    if (!this.#unlabelled.has(own)) link.tell(own, "Page.addScriptToEvaluateOnNewDocument", stopping);
    this.#unlabelled.add(own);
    this.stop();
  }

  /** Runs `work` when it can cost no stack: now, or as they are next turned off. It replaces any that is waiting. */
  whenOff(work: () => void): void {
    if (this.#isOn) this.#onceOff = work;
    else work();
  }

  stop(): void {
    if (!this.#following) return;
    clearTimeout(this.#linger);
    this.#following = undefined;
    this.#actorsByLabel.clear();
    // Turning them off throws away the stacks that are still being asked about.
    if (this.#lookUps.isEmpty) this.#turnOff();
    else void this.#lookUps.all().then(() => this.#turnOff());
  }

  #turnOff(): void {
    if (this.#following) return;
    void this.#setDepth(0);
    this.#onceOff?.();
    this.#onceOff = undefined;
  }

  #stopForAnother(actor: Actor): void {
    if (this.#following && !isReading(actor) && !haveOneCredit(actor, this.#following)) this.stop();
  }

  /** Gives a promise when the stacks had to be turned on. */
  #follow(actor: Actor): Promise<unknown> | undefined {
    const isNew = this.#following === undefined;
    this.#following = actor;
    if (isNew || actor.calls.length === 0) this.#lingerAfter(actor);
    return isNew ? this.#setDepth(MAX_DEPTH) : undefined;
  }

  #lingerAfter(actor: Actor): void {
    clearTimeout(this.#linger);
    void Promise.all(actor.calls.map(({ over }) => over)).then(() => {
      if (!this.#following || !haveOneCredit(actor, this.#following)) return;
      clearTimeout(this.#linger);
      const end = (): unknown => (this.#tab.dialog ? this.#linger?.refresh() : this.stop());
      this.#linger = setTimeout(end, LINGER_MS).unref();
    });
  }

  /** `above` holds the parts of the stack passed so far, the innermost first. */
  #walk(
    above: Stack[],
    actorsByLabel: ReadonlyMap<string, Labelled>,
    mayBePages: MayBePages,
    lookUpsLeft: number,
  ): MaybeCause {
    const { labelPrefix } = this.#tab.script;
    for (let part = above.at(-1); part; part = part.parent) {
      if (part !== above.at(-1)) above.push(part);
      if (part.description?.startsWith(labelPrefix))
        return causeAt(actorsByLabel.get(part.description.slice(labelPrefix.length)), above, mayBePages);
    }
    const id = above.at(-1)?.parentId?.id;
    if (id === undefined || lookUpsLeft === 0) return undefined;
    // `debuggerId` is left out, so that the look-up still works after a navigation within the same process.
    const asked = this.#tab.link.call(this.#tab.session, "Debugger.getStackTrace", { stackTraceId: { id } });
    const known = new Map(actorsByLabel);
    return asked.then(
      ({ stackTrace }) => this.#walk([...above, stackTrace], known, mayBePages, lookUpsLeft - 1),
      ignore,
    );
  }

  #label(label: string): void {
    const uniqueContextId = this.#tab.worlds.of(this.#tab.id)?.uniqueContextId;
    if (uniqueContextId === undefined) return;
    const expression = `${this.#tab.script.name}.input.label("${label}")`;
    this.#tab.link.tell(this.#tab.session, "Runtime.evaluate", { expression, uniqueContextId, silent: true });
  }

  #setDepth(maxDepth: number): Promise<unknown> {
    this.#isOn = maxDepth > 0;
    return this.#tab.link.call(this.#tab.session, "Runtime.setAsyncCallStackDepth", { maxDepth }).catch(ignore);
  }
}

/** `parts` ends with the label and the watcher's callback that holds it. The part above those began the work. */
function causeAt(labelled: Labelled | undefined, parts: Stack[], mayBePages: MayBePages): Cause | undefined {
  if (!labelled || isPolling(parts)) return undefined;
  const { actor, at } = labelled;
  // An input outside any call has no call's end to count from.
  if (actor.calls.length === 0 && performance.now() - at > LINGER_MS) return undefined;
  // A script and its labels are three tasks, and a handler of the page's can run between them.
  const isOwn = actor.kind !== "script" || isClientFrame(parts.at(-3)?.callFrames.at(-1), actor.params);
  if (!isOwn) return undefined;
  const waits = parts.slice(1, -2);
  const isTimer = waits.length > 0 && waits.every(({ description }) => description === "setTimeout");
  return { actor, link: "async", ...(mayBePages(actor, at, isTimer) && { orPage: true }) };
}

/** Detects `setInterval` or a repeating `setTimeout`. Polling is not credited to the command that started it. */
function isPolling(parts: Stack[]): boolean {
  const timers = parts.filter(({ description }) => description === "setTimeout");
  const places = new Set(timers.map(({ callFrames }) => JSON.stringify(callFrames.slice(0, 2))));
  return timers.length > places.size + 1 || parts.some(({ description }) => description === "setInterval");
}

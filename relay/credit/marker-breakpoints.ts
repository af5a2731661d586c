import { asString, type JsonObject } from "../../common/json.ts";
import type { Tab } from "../tabs/tab.ts";
import type { SessionState } from "../cdp/session-state.ts";
import type { SilentCall } from "../page/watcher-messages.ts";
import type { AsyncCauseTracker } from "./async-cause-tracker.ts";
import type { Actor } from "./cause.ts";
import { sourcesOf } from "./script-stack-matching.ts";

const FUNCTIONS: Record<SilentCall, string> = {
  open: "open",
  dialog: "alert, confirm, prompt",
  history: "history.back, history.forward, history.go, navigation.back, navigation.forward, navigation.traverseTo",
  close: "close",
  pageTool: "document.modelContext?.executeTool",
};

/** Which scripts are worth the debugger's cost. Their text decides nothing about credit. */
const MAY_CALL = /\b(open|alert|confirm|prompt|back|forward|go|traverseTo|close|executeTool)\s*\(/;
const LINGER_MS = 1000;

/** Uses the console's `debug(fn, condition)`. The condition logs the caller's stack and is false, so nothing pauses. */
function settingBreakpoints(markName: string): string {
  const lines = Object.entries(FUNCTIONS).map(([is, functions]) => {
    const condition = `console.context().trace("${markName}", '{"is":"${is}"}'), false`;
    return `for (const each of [${functions}]) if (/\\[native code]/.test(each)) debug(each, ${JSON.stringify(condition)});`;
  });
  return lines.join("");
}

/** Each world has its own copy of those functions. An object's id is `isolate.context.number`. */
function worldOf(params: JsonObject): { contextId?: number; uniqueContextId?: string } {
  const uniqueContextId = asString(params.uniqueContextId);
  if (uniqueContextId !== undefined) return { uniqueContextId };
  const contextId = Number(params.contextId ?? params.executionContextId ?? asString(params.objectId)?.split(".")[1]);
  return Number.isInteger(contextId) ? { contextId } : {};
}

/**
 * Popups, dialogs, moves in history and `close()` come with no call stack. While a client's script that may ask for
 * one is running, a breakpoint on each of those functions marks the call, whoever makes it.
 */
export class MarkerBreakpoints {
  readonly #tab: Tab;
  readonly #asyncStacks: AsyncCauseTracker;
  readonly #onCleared: () => void;
  readonly #scripts = new Set<Actor>();
  readonly #sessions = new Set<SessionState>();
  #linger: NodeJS.Timeout | undefined;

  constructor(tab: Tab, asyncStacks: AsyncCauseTracker, onCleared: () => void) {
    this.#tab = tab;
    this.#asyncStacks = asyncStacks;
    this.#onCleared = onCleared;
  }

  before(actor: Actor): void {
    if (actor.kind !== "script" || !sourcesOf(actor.params).some((source) => MAY_CALL.test(source))) return;
    const session = this.#tab.worlds.of(actor.renderer ?? "")?.session;
    if (!session) return;
    clearTimeout(this.#linger);
    this.#linger = undefined;
    this.#scripts.add(actor);
    this.#sessions.add(session);
    this.#tab.link.tell(session, "Debugger.enable", { maxScriptsCacheSize: 0 });
    this.#tab.link.tell(session, "Debugger.setSkipAllPauses", { skip: true });
    const setting = {
      expression: settingBreakpoints(this.#tab.script.name),
      includeCommandLineAPI: true,
      silent: true,
    };
    this.#tab.link.tell(session, "Runtime.evaluate", { ...setting, ...worldOf(actor.params) });
  }

  answered(actor: Actor): void {
    if (!this.#scripts.delete(actor) || this.#scripts.size > 0) return;
    // Turning the debugger off also throws away the async stacks, which a later call may be using.
    const linger = setTimeout(() => this.#asyncStacks.whenOff(() => this.#clear(linger)), LINGER_MS).unref();
    this.#linger = linger;
  }

  #clear(linger: NodeJS.Timeout): void {
    if (linger !== this.#linger) return;
    for (const session of this.#sessions) this.#tab.link.tell(session, "Debugger.disable");
    this.#sessions.clear();
    this.#onCleared();
  }
}

import { deferred, within } from "../../common/promise-helpers.ts";
import type { Focus, Report } from "../page/watcher-messages.ts";
import type { Typing } from "./classify-keystroke.ts";
import type { Tab } from "../tabs/tab.ts";
import type { PrivacyGate } from "./privacy-gate.ts";
import { KeystrokeBuffer } from "./keystroke-buffer.ts";
import type { SecretStore } from "./store.ts";

/**
 * Where typed text went.
 * `clean`: no secret field had the focus. `secret`: one had. `doubt`: the check failed, or the command is shared.
 * `echo`: an ordinary field, but the keys spell a known secret.
 */
export type Destination = "clean" | "secret" | "doubt" | "echo";

export interface Keystroke {
  readonly tab: Tab | undefined;
  readonly method: string;
  readonly typing: Typing;
  readonly isShared: boolean;
}

export interface Check {
  /** Settles once the focus may move again. */
  done: Promise<unknown>;
  destination: Promise<Destination>;
}

interface TabState {
  run: KeystrokeBuffer;
  destinationsByKeyDown: Map<string, Promise<Destination>>;
  /** The last input was a key that the watcher saw go into an ordinary field. */
  isInPlainRun: boolean;
  /** How many keys and changes the watcher has reported in secret fields, and keys going down in ordinary ones. */
  secretInputs: number;
  plainKeysDown: number;
  /** Hears what the latest such key put into its ordinary field. */
  onPlainText?: (text: string) => void;
}

const MAX_KEYS_DOWN = 64;
/** The watcher's report of a key may come just after the reply to its command. */
const REPORT_MS = 10;

function count(state: TabState, report: Report): void {
  if (report.is === "secretInput") state.secretInputs++;
  if (report.is !== "inputBegan") return;
  if (report.inPlainField) state.plainKeysDown++;
  if (report.plainText) state.onPlainText?.(report.plainText);
}

/** Decides whether what a command types may go on record. Whatever it cannot establish counts against keeping it. */
export class TypingCheck {
  readonly #secrets: SecretStore;
  readonly #gate: PrivacyGate;
  readonly #stateByTab = new WeakMap<Tab, TabState>();

  constructor(secrets: SecretStore, gate: PrivacyGate) {
    this.#gate = gate;
    this.#secrets = secrets;
  }

  /** A key going up names the key too, and shares the fate of its press wherever the focus has gone since. */
  release({ tab, typing, isShared }: Keystroke): Promise<Destination> {
    const down = tab && this.#state(tab).destinationsByKeyDown;
    const pressed = down?.get(typing.key);
    down?.delete(typing.key);
    return pressed && !isShared ? pressed : Promise.resolve("doubt");
  }

  /**
   * Probes the focus, has `send` forward the command in a later turn, and probes again. The first probe misses a
   * keydown handler that moves the focus, and the second a field that blurs on input. The watcher catches a page that
   * does both.
   * `earlierInput` is the client's unanswered input, which may still move the focus.
   */
  press(stroke: Keystroke, earlierInput: Promise<unknown> | undefined, send: () => Promise<unknown>): Check {
    const { tab, typing } = stroke;
    if (!tab) return { done: Promise.resolve().then(() => void send()), destination: Promise.resolve("doubt") };
    const checked = this.#check(stroke, tab, earlierInput, send);
    const destination = checked.then((found) => (found === "clean" ? this.#unlessEcho(stroke, tab) : found));
    // After the line above, so that whoever waits on this finds the key in its run.
    const done = checked.then(() => {});
    const down = this.#state(tab).destinationsByKeyDown;
    if (down.size >= MAX_KEYS_DOWN) down.clear();
    if (typing.key !== "") {
      // `rawKeyDown` and `char` are one press, and its release is kept only if both are.
      const earlier = down.get(typing.key);
      down.set(typing.key, earlier ? earlier.then((first) => (first === "clean" ? destination : first)) : destination);
    }
    return { done, destination };
  }

  /** Decides the keys that are being held back on a tab. */
  flush(tab: Tab, alone = false): void {
    const state = this.#stateByTab.get(tab);
    state?.run.flush(alone);
    if (state) state.isInPlainRun = false;
  }

  async #check(
    stroke: Keystroke,
    tab: Tab,
    earlierInput: Promise<unknown> | undefined,
    send: () => Promise<unknown>,
  ): Promise<Destination> {
    const { typing, isShared } = stroke;
    const wait = (promise: Promise<unknown>): Promise<boolean> => tab.ask(() => promise.then(() => true), false);
    const state = this.#state(tab);
    const isKey = typing.isWholeKey === true && !isShared;
    // The previous key went into an ordinary field. For this one, the watcher's report replaces both probes.
    const skipsProbes = isKey && state.isInPlainRun;
    state.isInPlainRun = false;
    const probeBefore = async (): Promise<Focus> =>
      !earlierInput || (await wait(earlierInput)) ? tab.findFocus() : "unknown";
    const before = await (skipsProbes ? undefined : probeBefore());
    const { secretInputs, plainKeysDown } = state;
    // Learn the text before the page has it, because the page may put it into a URL at once.
    if (before === "secret" || ((before !== "ordinary" || isShared) && tab.hasSecretField)) this.#learn(stroke);
    const reported = deferred<boolean>();
    let isReported = false;
    const wentDownPlain = (): boolean => state.plainKeysDown === plainKeysDown + 1;
    state.onPlainText = (text) => {
      if (isKey && wentDownPlain() && text === typing.text) reported.resolve((isReported = true));
    };
    const answered = send();

    if (before === "secret") return "secret";
    if (before === "unknown" || isShared) return "doubt";
    if (typing.kind !== "character") return "clean";
    if (before === "nothing") return "doubt";
    const isAnswered = await wait(answered);
    if (isAnswered && skipsProbes && !isReported) await within(REPORT_MS, reported.promise, false);
    const after = !isAnswered ? "unknown" : isReported ? "ordinary" : await tab.findFocus();
    if (state.secretInputs !== secretInputs) return "secret";
    state.isInPlainRun = after === "ordinary" && wentDownPlain() && (isReported || !skipsProbes);
    return after === "ordinary" && (!skipsProbes || wentDownPlain()) ? "clean" : "doubt";
  }

  /** Single keys and half-composed text are left to the watcher, which sees the field's whole value. */
  #learn({ method, typing, tab }: Keystroke): void {
    if (method === "Input.insertText" && typing.text.length > 2) this.#secrets.learnTyped(typing.text, tab?.id);
  }

  async #unlessEcho({ method, typing }: Keystroke, tab: Tab): Promise<Destination> {
    const { text } = typing;
    const isComposing = method === "Input.imeSetComposition";
    if (!isComposing && Array.from(text).length === 1)
      return (await this.#state(tab).run.push(text)) ? "clean" : "echo";
    const released = this.#gate.released(tab);
    const secrets = this.#secrets;
    if (released) await released;
    else if (!isComposing) secrets.guessable.noteTyped(text);
    if (isComposing) return text.length > 1 && secrets.beginsSecret(text) ? "echo" : "clean";
    // No search finds a guessable password that went into the wrong field and was replaced there.
    return released && secrets.guessable.has(text) && !secrets.guessable.isTyped(text) ? "echo" : "clean";
  }

  #state(tab: Tab): TabState {
    let state = this.#stateByTab.get(tab);
    if (!state) {
      state = {
        run: new KeystrokeBuffer(tab, this.#gate, this.#secrets),
        destinationsByKeyDown: new Map(),
        isInPlainRun: false,
        secretInputs: 0,
        plainKeysDown: 0,
      };
      this.#stateByTab.set(tab, state);
      tab.on("report", count.bind(undefined, state));
    }
    return state;
  }
}

import { deferred, within } from "../../common/wait.ts";
import type { Focus } from "../page/reports.ts";
import type { Typing } from "./keys.ts";
import type { Tab } from "../tabs/tab.ts";
import { KeyRun } from "./key-run.ts";
import type { SecretStore } from "./store.ts";

/**
 * `clean`: no secret field had the focus. `secret`: one had. `doubt`: the check failed, or the command is shared.
 * `echo`: an ordinary field, but the keys spell a known secret.
 */
export type Verdict = "clean" | "secret" | "doubt" | "echo";

export interface Keystroke {
  readonly tab: Tab | undefined;
  readonly method: string;
  readonly typing: Typing;
  readonly isShared: boolean;
}

export interface Check {
  /** Settles once the focus may move again. */
  done: Promise<unknown>;
  verdict: Promise<Verdict>;
}

interface TabState {
  run: KeyRun;
  verdictsByKeyDown: Map<string, Promise<Verdict>>;
  /** The last input was a key that the watcher saw go into an ordinary field. */
  isVouchedFor: boolean;
}

const MAX_KEYS_DOWN = 64;
const WORD_MS = 10;

/** Decides whether what a command types may go on record. Whatever it cannot establish counts against keeping it. */
export class TypingCheck {
  readonly #probe: (tab: Tab) => Promise<Focus>;
  readonly #secrets: SecretStore;
  readonly #deadlineMs: number;
  readonly #stateByTab = new WeakMap<Tab, TabState>();

  constructor(probe: (tab: Tab) => Promise<Focus>, secrets: SecretStore, deadlineMs: number) {
    this.#probe = probe;
    this.#secrets = secrets;
    this.#deadlineMs = deadlineMs;
  }

  /** A key going up names the key too, and shares the fate of its press wherever the focus has gone since. */
  release({ tab, typing, isShared }: Keystroke): Promise<Verdict> {
    const down = tab && this.#state(tab).verdictsByKeyDown;
    const pressed = down?.get(typing.key);
    down?.delete(typing.key);
    return pressed && !isShared ? pressed : Promise.resolve("doubt");
  }

  /**
   * Probes, has `send` forward the command in a later turn, and probes again. A keydown handler that moves the focus beats the probe
   * before; a field that blurs on input beats the probe after; one that does both is caught by the watcher.
   * `earlierInput` is the client's unanswered input, which may still move the focus.
   */
  press(stroke: Keystroke, earlierInput: Promise<unknown> | undefined, send: () => Promise<unknown>): Check {
    const { tab, typing } = stroke;
    if (!tab) return { done: Promise.resolve().then(() => void send()), verdict: Promise.resolve("doubt") };
    const checked = this.#check(stroke, tab, earlierInput, send);
    const verdict = checked.then((found) => (found === "clean" ? this.#unlessEcho(stroke, tab) : found));
    // After the line above, so that whoever waits on this finds the key in its run.
    const done = checked.then(() => {});
    const down = this.#state(tab).verdictsByKeyDown;
    if (down.size >= MAX_KEYS_DOWN) down.clear();
    if (typing.key !== "") {
      // `rawKeyDown` and `char` are one press, and its release is kept only if both are.
      const earlier = down.get(typing.key);
      down.set(typing.key, earlier ? earlier.then((first) => (first === "clean" ? verdict : first)) : verdict);
    }
    return { done, verdict };
  }

  /** Decides the keys that are being held back on a tab. */
  flush(tab: Tab, alone = false): void {
    const state = this.#stateByTab.get(tab);
    state?.run.flush(alone);
    if (state) state.isVouchedFor = false;
  }

  async #check(
    stroke: Keystroke,
    tab: Tab,
    earlierInput: Promise<unknown> | undefined,
    send: () => Promise<unknown>,
  ): Promise<Verdict> {
    const { typing, isShared } = stroke;
    const wait = (promise: Promise<unknown>): Promise<boolean> =>
      tab.ask(() => promise.then(() => true), this.#deadlineMs, false);
    const state = this.#state(tab);
    const isKey = typing.isWholeKey === true && !isShared;
    // In a run of keys that the watcher has been vouching for, its word on the next takes the place of both probes.
    const awaitsWord = isKey && state.isVouchedFor;
    state.isVouchedFor = false;
    const probeBefore = async (): Promise<Focus> =>
      !earlierInput || (await wait(earlierInput)) ? this.#probe(tab) : "unknown";
    const before = await (awaitsWord ? undefined : probeBefore());
    const { secretInputs, plainKeysDown } = tab;
    // Before the page has the text, and so before it can reach a URL.
    if (before === "secret" || ((before !== "ordinary" || isShared) && tab.hasSecretField)) this.#learn(stroke);
    const word = deferred<boolean>();
    let hasWord = false;
    const wentDownPlain = (): boolean => tab.plainKeysDown === plainKeysDown + 1;
    tab.onPlainText = (text) => {
      if (isKey && wentDownPlain() && text === typing.text) word.resolve((hasWord = true));
    };
    const answered = send();

    if (before === "secret") return "secret";
    if (before === "unknown" || isShared) return "doubt";
    if (typing.kind !== "character") return "clean";
    if (before === "nothing") return "doubt";
    const isAnswered = await wait(answered);
    if (isAnswered && awaitsWord && !hasWord) await within(WORD_MS, word.promise, false);
    const after = !isAnswered ? "unknown" : hasWord ? "ordinary" : await this.#probe(tab);
    if (tab.secretInputs !== secretInputs) return "secret";
    state.isVouchedFor = after === "ordinary" && wentDownPlain() && (hasWord || !awaitsWord);
    return after === "ordinary" && (!awaitsWord || wentDownPlain()) ? "clean" : "doubt";
  }

  /** Single keys and half-composed text are left to the watcher, which sees the field's whole value. */
  #learn({ method, typing, tab }: Keystroke): void {
    if (method === "Input.insertText" && typing.text.length > 2) this.#secrets.learnTyped(typing.text, tab?.id);
  }

  async #unlessEcho({ method, typing }: Keystroke, tab: Tab): Promise<Verdict> {
    const { text } = typing;
    if (method === "Input.imeSetComposition")
      return text.length > 1 && this.#secrets.beginsSecret(text) ? "echo" : "clean";
    if (Array.from(text).length === 1) return (await this.#state(tab).run.push(text)) ? "clean" : "echo";
    this.#secrets.noteTypedInClear(text);
    return "clean";
  }

  #state(tab: Tab): TabState {
    let state = this.#stateByTab.get(tab);
    if (!state) {
      state = { run: new KeyRun(this.#secrets), verdictsByKeyDown: new Map(), isVouchedFor: false };
      this.#stateByTab.set(tab, state);
    }
    return state;
  }
}

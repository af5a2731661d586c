import type { JsonObject } from "../../common/json.ts";
import { RecentSet, setRecent } from "../../common/recent-set.ts";
import { type Deferred, deferred } from "../../common/promise-helpers.ts";
import { looksLikeUserName } from "../../protocol/redact/value-shapes.ts";
import type { Report } from "../page/watcher-messages.ts";
import type { Tab } from "../tabs/tab.ts";
import type { SecretStore } from "./store.ts";

interface Hold {
  released: Deferred<void>;
  timer: NodeJS.Timeout;
  /** What the fields beside a password field hold now. */
  textByField: Map<string, string>;
  /** All that they have held. */
  texts: RecentSet<string>;
  /** Where the latest of them is. */
  world: string;
}

const MAX_HELD_FIELDS = 256;
const MAX_HELD_TEXTS = 1024;
/** A longer script is a client's own library, which has such an assignment in it whatever it is used for. */
const MAX_SCRIPT = 32 * 1024;

/** Tells the store what one tab's page holds, and says for how long the tab's record has to wait. */
export class TabSecretTracker {
  readonly #tab: Tab;
  readonly #store: SecretStore;
  readonly #holdMs: number;
  #hold: Hold | undefined;
  /** How many scripts of clients may have set a field, and how many of them were sent before a read. */
  #scripts = 0;
  #scriptsRead = 0;

  constructor(tab: Tab, store: SecretStore, holdMs: number) {
    const { guessable } = store;
    this.#tab = tab;
    this.#store = store;
    this.#holdMs = holdMs;
    const leave = (): void => {
      guessable.release(tab.id);
      this.release();
    };
    tab.on("report", (report, renderer, world) => this.#onReport(report, `${renderer} ${world}`));
    tab.on("mark", ({ url, byUser }) => url && !byUser && guessable.noteSentUrl(url));
    tab.on("popupRequested", ({ url, opener, fieldsRead }) => {
      if (opener) void fieldsRead.then(() => guessable.noteSentUrl(url));
    });
    tab.on("dialog", ({ message }) => guessable.noteSaid(message));
    // A page may put what is typed into its address.
    tab.on("movedWithinDocument", () => tab.holdUrl(this.released));
    tab.on("worldEnded", (renderer, world) => this.#hold?.world === `${renderer} ${world}` && this.release());
    tab.on("navigated", ({ isInitial }) => isInitial || leave());
    tab.on("crashed", leave).on("closed", leave);
  }

  get released(): Promise<void> | undefined {
    return this.#hold?.released.promise;
  }

  /** A script may have filled a secret field since the fields were last read: a client's, or one that a dialog has stopped. */
  get mayHoldUnseen(): boolean {
    return this.#scripts > this.#scriptsRead || this.#tab.dialog !== undefined;
  }

  async read(): Promise<boolean> {
    const scripts = this.#scripts;
    const isRead = await this.#tab.readFields();
    if (isRead) this.#scriptsRead = Math.max(this.#scriptsRead, scripts);
    return isRead;
  }

  noteScript(params: JsonObject): void {
    const script = this.#tab.hasSecretField ? JSON.stringify(params) : "";
    if (script.length <= MAX_SCRIPT && /value\W{0,3}=(?![=>])|setAttribute|\.set\.call/.test(script)) this.#scripts++;
  }

  release(): void {
    const hold = this.#hold;
    if (!hold) return;
    this.#hold = undefined;
    clearTimeout(hold.timer);
    this.#tab.holdUrl(undefined);
    const texts = [...hold.texts];
    const misplaced = texts.filter((text) => this.#store.has(text) && !this.#store.isGuessable(text));
    for (const text of texts)
      if (misplaced.some((secret) => secret !== text && secret.startsWith(text))) this.#store.learnBeginning(text);
    hold.released.resolve();
  }

  #onReport(report: Report, world: string): void {
    const store = this.#store;
    if (report.is === "formLeft") this.release();
    if (report.is === "hidden") for (const { name, value } of report.values) store.observe(value, name, "hidden");
    if (report.is === "plainField") store.keep(report.value);
    if (report.is === "besidePassword" && this.#holdMs > 0) this.#holdFor(report.key, report.value, world);
    if (report.is !== "values") return;
    for (const field of report.values) store.learnField(field, this.#tab.id);
    // Neither field can have the other's text, so nothing is left to wait for.
    const isPassword = report.values.some(
      ({ kind, mayGrow, value }) => kind === "password" && !mayGrow && !looksLikeUserName(value),
    );
    const typed = isPassword ? [...(this.#hold?.texts ?? [])] : [];
    const isSettled = (text: string): boolean =>
      looksLikeUserName(text) ||
      typed.some((whole) => whole.startsWith(text) && (looksLikeUserName(whole) || store.has(whole)));
    if (isPassword && typed.every(isSettled)) this.release();
    for (const key of report.emptied) store.guessable.release(this.#tab.id, key);
  }

  /** One word may be both user name and password. A password that went into the wrong field is put right before it is sent. */
  #holdFor(field: string, text: string, world: string): void {
    const hold = (this.#hold ??= {
      released: deferred(),
      timer: setTimeout(() => void this.read().then(() => this.release()), this.#holdMs).unref(),
      textByField: new Map<string, string>(),
      texts: new RecentSet<string>(MAX_HELD_TEXTS),
      world,
    });
    hold.texts.add(text);
    const before = hold.textByField.get(field);
    hold.world = world;
    setRecent(hold.textByField, field, text, MAX_HELD_FIELDS);
    if (before !== undefined) this.#store.guessable.noteTyped(before, false);
    for (const each of hold.textByField.values()) this.#store.guessable.noteTyped(each);
    if (before !== undefined) this.#store.judgeAgain(before);
  }
}

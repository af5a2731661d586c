import type { JsonObject } from "../../common/json.ts";
import { setRecent } from "../../common/recent-set.ts";
import { type Deferred, deferred } from "../../common/wait.ts";
import type { Report } from "../page/reports.ts";
import type { Tab } from "../tabs/tab.ts";
import type { SecretStore } from "./store.ts";

const MAX_HELD_FIELDS = 256;
/** A longer script is a client's own library, which has such an assignment in it whatever it is used for. */
const MAX_SCRIPT = 32 * 1024;

/** Tells the store what one tab's page holds, and says for how long the tab's record has to wait. */
export class TabSecrets {
  readonly #tab: Tab;
  readonly #store: SecretStore;
  readonly #holdMs: number;
  /** `textByField` is what the fields beside a password field hold now. `world` is where the latest of them is. */
  #hold:
    | { released: Deferred<void>; timer: NodeJS.Timeout; textByField: Map<string, string>; world: string }
    | undefined;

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
    for (const key of report.emptied) store.guessable.release(this.#tab.id, key);
  }

  /** One word may be both user name and password. A password that went into the wrong field is put right before it is sent. */
  #holdFor(field: string, text: string, world: string): void {
    const timer = (): NodeJS.Timeout =>
      setTimeout(() => void this.read().then(() => this.release()), this.#holdMs).unref();
    const hold = (this.#hold ??= {
      released: deferred(),
      timer: timer(),
      textByField: new Map<string, string>(),
      world,
    });
    const before = hold.textByField.get(field);
    hold.world = world;
    setRecent(hold.textByField, field, text, MAX_HELD_FIELDS);
    if (before !== undefined) this.#store.guessable.noteTyped(before, false);
    for (const each of hold.textByField.values()) this.#store.guessable.noteTyped(each);
    if (before !== undefined) this.#store.judgeAgain(before);
  }
}

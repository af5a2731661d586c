import { asString } from "../../common/json.ts";
import { type Deferred, deferred, ignore, within } from "../../common/promise-helpers.ts";
import type { Answer } from "../cdp/cdp-connection.ts";
import type { PopupRequest, Tab } from "../tabs/tab.ts";
import type { Tabs } from "../tabs/tabs.ts";
import type { Cause, MaybeCause } from "./cause.ts";
import type { Command } from "./logged-command.ts";
import { type CreditParts, TabCredit } from "./tab-credit.ts";

const CREATE_MS = 10_000;

/** Credit across one browser: ties each new tab to what opened it, and tells each tab of the commands sent to it. */
export class BrowserCredit {
  readonly #tabs: Tabs;
  readonly #creditsByTab = new WeakMap<Tab, TabCredit>();
  readonly #causesByPopup = new WeakMap<PopupRequest, MaybeCause>();
  /** A `Target.createTarget` enters when sent, and leaves with its reply, which comes after its tab has appeared. */
  readonly #repliesByCreator = new Map<Command, Deferred<string | undefined>>();

  constructor(tabs: Tabs, parts: CreditParts) {
    this.#tabs = tabs;
    tabs.on("opened", (tab, request) => {
      const cause = request ? this.#causesByPopup.get(request) : this.#creatorOf(tab);
      const by = this.of(tabs.ofTarget(tab.opener));
      const credit = new TabCredit(tab, { url: tab.url, cause, by, cameWithLaunch: !tabs.hasStarted }, parts);
      this.#creditsByTab.set(tab, credit);
      tab.on("popupRequested", (popup, renderer) =>
        this.#causesByPopup.set(popup, credit.causes.running(renderer, popup.opener ? "open" : undefined)),
      );
    });
  }

  of(tab: Tab | undefined): TabCredit | undefined {
    return tab && this.#creditsByTab.get(tab);
  }

  /** Tells the tabs that the command affects, and calls `send`. */
  sending(command: Command, send: () => void): void {
    if (command.method === "Debugger.setPauseOnExceptions" && command.params.state !== "none")
      this.of(command.tab)?.pausesOnExceptions(command.renderer);
    if (command.kind === "read") return send();
    if (command.method === "Target.createTarget") this.#repliesByCreator.set(command, deferred());
    const [own, ...others] = this.#affectedBy(command);
    for (const other of others) other.sending(command, ignore);
    if (own) own.sending(command, send);
    else send();
  }

  answered(command: Command, answer: Answer): void {
    if (command.kind === "read") return;
    const reply = typeof answer === "string" || !answer.ok ? undefined : answer;
    if (command.method === "Target.createTarget") {
      const targetId = asString(reply?.result.targetId);
      if (targetId) this.#tabs.noteCreated(targetId, String(command.params.url));
      this.#repliesByCreator.get(command)?.resolve(targetId);
      this.#repliesByCreator.delete(command);
      return command.placeIn(this.#tabs.ofTarget(targetId));
    }
    const loaderId = command.method === "Page.navigate" ? asString(reply?.result.loaderId) : undefined;
    // A command that closes its own tab may lose its reply to that.
    const tookEffect = reply !== undefined || answer === "tab_closed" || answer === "crashed";
    for (const credit of this.#affectedBy(command)) credit.answered(command, tookEffect, loaderId);
  }

  #creatorOf(tab: Tab): MaybeCause {
    if (tab.opener || this.#repliesByCreator.size === 0) return undefined;
    const creator = Promise.any(
      [...this.#repliesByCreator].map(async ([actor, reply]): Promise<Cause> => {
        if ((await reply.promise) !== tab.id) throw new Error("it created another tab");
        return { actor, link: "exact" };
      }),
    );
    return within(CREATE_MS, creator.catch(ignore), undefined);
  }

  #affectedBy({ method, params, tab }: Command): TabCredit[] {
    if (method !== "Target.disposeBrowserContext") {
      const own = this.of(tab);
      return own ? [own] : [];
    }
    return this.#tabs.all().flatMap((each) => (each.contextId === params.browserContextId && this.of(each)) || []);
  }
}

import type { Diagnostics } from "../../common/diagnostics.ts";
import { Isolation } from "../admission/isolation.ts";
import type { Supervised } from "../browser/supervisor.ts";
import { type Answer, Link, type Loss } from "../cdp/link.ts";
import type { Session } from "../cdp/session.ts";
import type { Transport } from "../cdp/transport.ts";
import { BrowserCredit } from "../credit/browser-credit.ts";
import { creditFields } from "../credit/cause.ts";
import type { Command } from "../credit/command.ts";
import type { CreditParts } from "../credit/tab-credit.ts";
import type { Filmstrip } from "../evidence/filmstrip.ts";
import type { NetworkFile } from "../evidence/network-file.ts";
import { RequestWatch } from "../evidence/request-watch.ts";
import type { Limits } from "../limits.ts";
import type { WatcherScript } from "../page/watcher.ts";
import { learnFrom } from "../privacy/learn.ts";
import type { Redactor } from "../privacy/redactor.ts";
import type { SecretStore } from "../privacy/store.ts";
import type { TypingCheck } from "../privacy/typing-check.ts";
import type { Tab } from "../tabs/tab.ts";
import { Tabs } from "../tabs/tabs.ts";
import type { User } from "./users.ts";

export interface BrowserParts extends CreditParts {
  secrets: SecretStore;
  redactor: Redactor;
  typing: TypingCheck;
  filmstrip: Filmstrip | undefined;
  network: NetworkFile | undefined;
  script: WatcherScript;
  limits: Limits;
  diagnostics: Diagnostics;
  webmcp: boolean;
}

/** One browser from its launch to its exit, with its tabs and all that listens to them. */
export class LiveBrowser implements Supervised {
  readonly link: Link;
  readonly tabs: Tabs;
  readonly credit: BrowserCredit;
  readonly script: WatcherScript;
  readonly #parts: BrowserParts;
  readonly #requestsByTab = new WeakMap<Tab, RequestWatch>();
  /** An isolated user's context outlasts its connections. `limits.users` bounds them. */
  readonly #isolationsByUser = new Map<string, Promise<Isolation>>();

  constructor(transport: Transport, parts: BrowserParts) {
    const { recorder, script, limits, diagnostics } = parts;
    this.#parts = parts;
    this.script = script;
    this.link = new Link(transport, () => recorder.commitDrafts(), diagnostics);
    this.tabs = new Tabs({ link: this.link, script, probeMs: limits.probeMs }, parts.webmcp);
    // Secrets listen first, so that they are known before a line is written that may hold one.
    this.tabs.on("opened", (tab) => learnFrom(tab, parts.secrets));
    this.credit = new BrowserCredit(this.tabs, parts);
    this.tabs.on("opened", (tab) => this.#gatherEvidence(tab));
  }

  start(): Promise<void> {
    return this.tabs.start();
  }

  send(command: Command, session: Session, params: string, onAnswer: (answer: Answer) => void): void {
    const { tab, kind, method } = command;
    if (tab && (kind === "input" || kind === "navigation")) this.#parts.filmstrip?.noteInput(tab);
    this.credit.sending(command, () =>
      this.link.send(session, method, params, (answer) => {
        this.credit.answered(command, answer);
        onAnswer(answer);
      }),
    );
  }

  async isolationOf({ name, isolated }: User): Promise<Isolation | undefined> {
    if (!isolated) return undefined;
    const isolation = this.#isolationsByUser.get(name) ?? Isolation.create(this.link, this.tabs);
    this.#isolationsByUser.set(name, isolation);
    // A failure is not kept, so that the user's next connection tries again.
    isolation.catch(() => this.#isolationsByUser.delete(name));
    return isolation;
  }

  /** Writes the requests that are open, while their pages can still be read for secrets. */
  async finishRequests(): Promise<void> {
    await Promise.all(this.tabs.all().flatMap((tab) => this.#requestsByTab.get(tab)?.finish() ?? []));
  }

  /** Ends every session and command. Settles once their lines are written. */
  async end(loss: Loss): Promise<void> {
    const tabs = this.tabs.all();
    this.link.end(this.link.root, loss);
    // With the sessions gone nothing waits on the browser, so one turn is enough for every check to come back.
    await new Promise(setImmediate);
    for (const tab of tabs) this.#parts.typing.flush(tab);
    await this.#parts.pending.all();
  }

  #gatherEvidence(tab: Tab): void {
    const { filmstrip, network, redactor, pending } = this.#parts;
    const credit = this.credit.of(tab);
    filmstrip?.watch(tab);
    if (!network || !credit) return;
    const requests = new RequestWatch(tab, network, redactor, {
      ofDocument: (loaderId) => creditFields(credit.ofDocument(loaderId)),
      ofScript: (renderer, stack) => creditFields(credit.ofScriptRequest(renderer, stack)),
    });
    this.#requestsByTab.set(tab, requests);
    tab.on("closed", () => void pending.add(requests.finish()));
  }
}

import { EventEmitter } from "node:events";
import type { Protocol } from "devtools-protocol";
import { within } from "../../common/promise-helpers.ts";
import type { OpenDialog } from "../../protocol/browser-state-schemas.ts";
import type { CdpConnection } from "../cdp/cdp-connection.ts";
import type { CdpEvent, Message } from "../cdp/message.ts";
import type { SessionState } from "../cdp/session-state.ts";
import { emptySecretFields, readFields } from "../page/read-secret-fields.ts";
import { findFocus } from "../page/focus-probe.ts";
import type { Focus, Mark, Report } from "../page/watcher-messages.ts";
import type { WatcherScript } from "../page/watcher.ts";
import { type Page, IsolatedWorlds } from "../page/isolated-worlds.ts";

/** A page's request for a new tab. */
export interface PopupRequest {
  url: string;
  /** A tab from a middle click, say, has no opener. */
  opener: string | undefined;
  at: number;
  /** Settles once the asking page's secret fields have been read, since the URL may hold one's value. */
  fieldsRead: Promise<unknown>;
}

/** `renderer` is the target id of the page or of the out-of-process frame, and `world` the watcher's context in it. */
export interface TabEvents {
  /** The relay has a session on the page, a frame or a worker, which waits until the listeners have returned. */
  attached: [session: SessionState];
  /** The tab was announced as blank, and turns out to have been created with its present URL. */
  created: [];
  network: [session: SessionState, event: CdpEvent];
  /** The message is not parsed yet, since a page may log a great deal. */
  console: [message: Message, renderer: string];
  report: [report: Report, renderer: string, world: number];
  mark: [mark: Mark, renderer: string, world: number, stack: Protocol.Runtime.StackTrace | undefined];
  worldEnded: [renderer: string, world: number];
  navigationRequested: [url: string, reason: string, renderer: string];
  navigationStarted: [url: string, loaderId: string, type: string, renderer: string];
  /** `isInitial` is for the blank document that a tab starts with. */
  navigated: [document: { loaderId: string; failed: boolean; isInitial: boolean }];
  movedWithinDocument: [renderer: string];
  frameFailed: [url: string];
  popupRequested: [request: PopupRequest, renderer: string];
  loaded: [];
  /** One of its frames has a new document, of this origin. */
  origin: [origin: string];
  dialog: [dialog: OpenDialog, renderer: string];
  dialogClosed: [accepted: boolean, input: string];
  download: [download: { url: string; filename: string }, isFromFrame: boolean];
  pageTool: [tool: { name: string; origin: string }, renderer: string];
  screencast: [frame: Protocol.Page.ScreencastFrameEvent];
  crashed: [];
  closed: [];
}

export interface TabSettings {
  link: CdpConnection;
  script: WatcherScript;
  /** How long a page has to answer one of the relay's questions. */
  probeMs: number;
  webmcp: boolean;
  /** No person could answer a file chooser, so the relay holds it for `files/choose`. */
  holdsChoosers: boolean;
}

const OPENER_MS = 5000;

/** A top-level page as other folders see it: they read it and listen to it. This folder alone writes to it. */
export type Tab = Readonly<TabState>;

export class TabState extends EventEmitter<TabEvents> implements Page {
  readonly id: string;
  readonly opener: string | undefined;
  readonly contextId: string | undefined;
  /** The relay's own session on the page. Sessions on its out-of-process frames descend from it. */
  readonly session: SessionState;
  readonly link: CdpConnection;
  readonly script: WatcherScript;
  readonly worlds = new IsolatedWorlds();
  readonly openedAt = new Date().toISOString();
  url: string;
  /** The title is the one that the browser last gave. `Tabs.readTitles` asks again. */
  title: string;
  /** This promise exists while a popup's opener is being read for secrets. The popup's URL stays off the record until then. */
  openerRead: Promise<unknown> | undefined;
  /** This promise exists while the URL may have text in it that is being held back. */
  urlHeld: Promise<unknown> | undefined;
  crashed = false;
  /** How often its renderer has crashed. */
  crashes = 0;
  /** How many documents it has loaded. */
  documents = 0;
  /** The current page has a secret field in one of its frames. */
  hasSecretField = false;
  dialog: OpenDialog | undefined;
  chooser: { session: SessionState; backendNodeId: number; multiple: boolean } | undefined;

  readonly #probeMs: number;
  #overdueQuestions = 0;

  constructor(session: SessionState, target: Protocol.Target.TargetInfo, { link, script, probeMs }: TabSettings) {
    super();
    this.session = session;
    this.link = link;
    this.script = script;
    this.#probeMs = probeMs;
    this.id = target.targetId;
    this.opener = target.openerId;
    this.contextId = target.browserContextId;
    this.url = target.url || "about:blank";
    this.title = target.title;
    // Each pending query of the page adds a dialog listener, so Node's listener limit is lifted.
    this.setMaxListeners(0);
  }

  get urlForRecord(): string | undefined {
    return this.openerRead || this.urlHeld ? undefined : this.url;
  }

  /** Says of a closed tab whether the whole browser was stopped, or died. */
  get goneWith(): "stop" | "exit" | undefined {
    const { ended } = this.link.root;
    return ended === "crashed" ? "exit" : ended && "stop";
  }

  /** The page would answer no question just now. */
  get isBlocked(): boolean {
    return this.dialog !== undefined || this.crashed || this.session.ended !== undefined || this.#overdueQuestions > 0;
  }

  holdUrl(until: Promise<unknown> | undefined): void {
    this.urlHeld = until;
  }

  /** The chooser has been answered. */
  closeChooser(): void {
    this.chooser = undefined;
  }

  /** Has the secret fields report their values, a new popup's opener's too. True when each of its own frames was read. */
  async readFields(): Promise<boolean> {
    const [isRead] = await Promise.all([this.ask(() => readFields(this), false), this.openerRead]);
    return isRead;
  }

  /** A page is slow to answer while its popup is being made, so one that has a secret field gets longer. */
  async readFieldsForPopup(): Promise<void> {
    if (!(await this.readFields()) && this.hasSecretField) await within(OPENER_MS, readFields(this), false);
  }

  /** A page that cannot answer just now does it as soon as it can, before any later script. */
  async emptySecretFields(): Promise<void> {
    const emptied = emptySecretFields(this);
    await this.ask(() => emptied, undefined);
  }

  findFocus(): Promise<Focus> {
    return this.ask(() => findFocus(this), "unknown");
  }

  /**
   * Waits on the page, which answers nothing during a dialog, a busy script or a pending navigation. Gives
   * `fallback` on an error or a dialog and at the deadline, and at once while an earlier question is overdue.
   */
  ask<T, F>(question: () => Promise<T>, fallback: F): Promise<T | F> {
    if (this.isBlocked) return Promise.resolve(fallback);
    return new Promise((resolve) => {
      let isOverdue = false;
      const finish = (value: T | F): void => {
        clearTimeout(timer);
        this.off("dialog", giveUp);
        resolve(value);
      };
      const giveUp = (): void => finish(fallback);
      const timer = setTimeout(() => {
        isOverdue = true;
        this.#overdueQuestions++;
        giveUp();
      }, this.#probeMs);
      this.on("dialog", giveUp);
      void question()
        .then(finish, giveUp)
        .then(() => isOverdue && this.#overdueQuestions--);
    });
  }
}

export const isBlank = (url: string | undefined): boolean => !url || url === "about:blank" || url === ":";

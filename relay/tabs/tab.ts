import type { Protocol } from "devtools-protocol";
import type { Session } from "../cdp/session.ts";
import { Worlds } from "../page/world.ts";
import { Causes } from "../credit/causes.ts";

/** A press of a mouse button, in CSS pixels from the corner of the viewport. */
export interface Press {
  x: number;
  y: number;
  /** Which of the tab's documents it was in. */
  document: number;
  scroll?: { x: number; y: number };
}

/** A top-level page, and what the relay's own watch knows of it. */
export class Tab {
  readonly id: string;
  readonly opener: string | undefined;
  readonly contextId: string | undefined;
  /** The relay's own session on the page. Sessions on its out-of-process frames descend from it. */
  readonly session: Session;
  readonly causes = new Causes();
  readonly worlds = new Worlds();
  url: string;
  /** While a popup's opener is being read for secrets that its URL may hold. Nothing of its URL goes on record yet. */
  vetting: Promise<unknown> | undefined;
  crashed = false;
  /** How often its renderer has crashed. */
  crashes = 0;
  /** How many documents it has loaded. */
  documents = 0;
  /** The latest acting command. */
  lastActing: { seq: number; who: string } | undefined;
  /** The current page has a secret field in one of its frames. */
  hasSecretField = false;
  /** Goes up with every key or change that a secret field receives. */
  secretInputs = 0;
  /** How many keys the watcher has seen go down in an ordinary field. */
  plainKeysDown = 0;
  /** Hears what such a key then put into that field. */
  onPlainText: ((text: string) => void) | undefined;
  /** How many input and navigation commands it has been sent. */
  inputs = 0;
  lastPress: Press | undefined;

  #dialogIsOpen = false;
  #overdueQuestions = 0;
  readonly #onBlocked = new Set<() => void>();

  constructor(session: Session, target: Protocol.Target.TargetInfo) {
    this.session = session;
    this.id = target.targetId;
    this.opener = target.openerId;
    this.contextId = target.browserContextId;
    this.url = target.url || "about:blank";
  }

  get urlForRecord(): string | undefined {
    return this.vetting ? undefined : this.url;
  }

  get dialogIsOpen(): boolean {
    return this.#dialogIsOpen;
  }

  /** It would answer no question just now. */
  get isBlocked(): boolean {
    return this.#dialogIsOpen || this.crashed || this.session.ended || this.#overdueQuestions > 0;
  }

  setDialogOpen(isOpen: boolean): void {
    this.#dialogIsOpen = isOpen;
    if (isOpen) for (const giveUp of this.#onBlocked) giveUp();
  }

  /**
   * Waits on the page, which answers nothing during a dialog, a busy script or a pending navigation. Gives
   * `fallback` on an error or a dialog and at the deadline, and at once while an earlier question is overdue.
   */
  ask<T, F>(question: () => Promise<T>, deadlineMs: number, fallback: F): Promise<T | F> {
    if (this.isBlocked) return Promise.resolve(fallback);
    return new Promise((resolve) => {
      let isOverdue = false;
      const finish = (value: T | F): void => {
        clearTimeout(timer);
        this.#onBlocked.delete(giveUp);
        resolve(value);
      };
      const giveUp = (): void => finish(fallback);
      const timer = setTimeout(() => {
        isOverdue = true;
        this.#overdueQuestions++;
        giveUp();
      }, deadlineMs);
      this.#onBlocked.add(giveUp);
      void question()
        .then(finish, giveUp)
        .then(() => isOverdue && this.#overdueQuestions--);
    });
  }
}

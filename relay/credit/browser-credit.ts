import { type Deferred, deferred, within } from "../../common/wait.ts";
import type { Actor, Cause } from "./cause.ts";
import type { Tab } from "../tabs/tab.ts";

export interface Opening {
  /** Where the tab was told to go. */
  url: string | undefined;
  cause: Promise<Cause | undefined>;
  /** A page asked for it, and `cause` settles once that page's secret fields have been read. */
  isPopup?: true;
}

interface Popup extends Opening {
  /** Absent for a tab that is to have none, as after a middle click. */
  opener: string | undefined;
  at: number;
}

/** Chromium announces a popup that it then blocks like any other, so an announcement soon goes stale. */
const POPUP_MS = 2000;
const MAX_POPUPS = 64;
const CREATE_MS = 10_000;

/** Ties each new tab to what opened it: a page's request for a popup, or a `Target.createTarget`. */
export class Openings {
  #popups: Popup[] = [];
  /** A command enters when sent, and leaves with its reply, which names the tab after the tab has appeared. */
  readonly #repliesByCreator = new Map<Actor, Deferred<string | undefined>>();

  creating(actor: Actor): void {
    this.#repliesByCreator.set(actor, deferred());
  }

  created(actor: Actor, targetId: string | undefined): void {
    this.#repliesByCreator.get(actor)?.resolve(targetId);
    this.#repliesByCreator.delete(actor);
  }

  popupRequested(opener: string | undefined, url: string, cause: Promise<Cause | undefined>): void {
    this.#popups = [...this.#popups.slice(-MAX_POPUPS), { opener, url, cause, isPopup: true, at: performance.now() }];
  }

  of(tab: Tab, firstUrl: string): Opening | undefined {
    const since = performance.now() - POPUP_MS;
    // A tab that a page asked for has no URL yet. Without an opener to go by, it must be the one such request.
    const requests = this.#popups.filter(({ opener, at }) => at > since && opener === tab.opener);
    const popup = tab.opener || (firstUrl === "" && requests.length === 1) ? requests.at(-1) : undefined;
    if (popup) {
      this.#popups = this.#popups.filter((other) => other !== popup);
      return popup;
    }
    if (tab.opener || this.#repliesByCreator.size === 0) return undefined;

    const creator = Promise.any(
      [...this.#repliesByCreator].map(async ([actor, reply]): Promise<Cause> => {
        if ((await reply.promise) !== tab.id) throw new Error("it created another tab");
        return { actor, link: "exact" };
      }),
    );
    return {
      url: firstUrl,
      cause: within(
        CREATE_MS,
        creator.catch(() => undefined),
        undefined,
      ),
    };
  }
}

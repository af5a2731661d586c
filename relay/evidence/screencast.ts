import { ignore } from "../../common/promise-helpers.ts";
import type { Tab } from "../tabs/tab.ts";

export interface Audience {
  show(picture: Buffer): void;
  /** Whether this viewer is at the controls, and so wants each picture at once. */
  isEager(): boolean;
}

const SETTINGS = { format: "jpeg", quality: 60 } as const;
/** Between pictures for those who just watch. Chromium encodes no more until the last has been acknowledged. */
const PAUSE_MS = 400;
/** Chromium drops what it draws meanwhile, and draws nothing for a tab in the background. So a still tab is asked once more. */
const STILL_MS = 700;

const screencastsByTab = new WeakMap<Tab, Screencast>();

/** A tab's moving picture. It runs while someone watches, and is never stored. */
export class Screencast {
  viewport: { width: number; height: number } | undefined;
  readonly #tab: Tab;
  readonly #audiences = new Set<Audience>();
  #latest = "";
  #still: NodeJS.Timeout | undefined;

  private constructor(tab: Tab) {
    this.#tab = tab;
    tab.on("screencast", ({ data, metadata: { deviceWidth, deviceHeight, pageScaleFactor }, sessionId }) => {
      const acknowledge = (): void => tab.link.tell(tab.session, "Page.screencastFrameAck", { sessionId });
      const isEager = [...this.#audiences].some((audience) => audience.isEager());
      if (isEager) acknowledge();
      else setTimeout(acknowledge, PAUSE_MS).unref();
      this.viewport = { width: deviceWidth / pageScaleFactor, height: deviceHeight / pageScaleFactor };
      if (data === this.#latest) return;
      this.#latest = data;
      this.#show(data);
      this.#still?.refresh();
    });
  }

  static of(tab: Tab): Screencast {
    const screencast = screencastsByTab.get(tab) ?? new Screencast(tab);
    screencastsByTab.set(tab, screencast);
    return screencast;
  }

  join(audience: Audience): void {
    const { link, session } = this.#tab;
    this.#audiences.add(audience);
    this.#latest = "";
    // Starting afresh gives a first picture.
    link.tell(session, "Page.stopScreencast");
    link.tell(session, "Page.startScreencast", SETTINGS);
    clearTimeout(this.#still);
    this.#still = setTimeout(() => void this.#askOnce().catch(ignore), STILL_MS).unref();
  }

  leave(audience: Audience): void {
    if (!this.#audiences.delete(audience) || this.#audiences.size > 0) return;
    this.#tab.link.tell(this.#tab.session, "Page.stopScreencast");
    clearTimeout(this.#still);
    this.#still = undefined;
    this.#latest = "";
  }

  async #askOnce(): Promise<void> {
    const { link, session, isBlocked } = this.#tab;
    const before = this.#latest;
    if (isBlocked) return;
    const { data } = await link.call(session, "Page.captureScreenshot", { ...SETTINGS, optimizeForSpeed: true });
    if (this.#latest === before) this.#show(data);
  }

  #show(data: string): void {
    const picture = Buffer.from(data, "base64");
    for (const audience of this.#audiences) audience.show(picture);
  }
}

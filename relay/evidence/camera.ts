import { pushRecent, setRecent } from "../../common/recent-set.ts";
import { deferred, within } from "../../common/wait.ts";
import type { Aim } from "../page/reports.ts";
import type { Gate } from "../privacy/gate.ts";
import type { Tab } from "../tabs/tab.ts";
import type { Missing } from "./secret-boxes.ts";
import { unpainted, type Vetted, vet, whileOnPage } from "./vetting.ts";

export type Picture = Vetted & { document: number };
export type Shot = Picture | Missing;

/** One shot, and the time for which the page is known to have stayed as it shows. Times that have not come are infinite. */
interface Moment {
  look: number;
  from: number;
  takenAt: number;
  changedAt: { content: number; scroll: number };
  picture?: Picture;
  /** The secrets that it was checked for. */
  secretsVersion?: number;
}

/** An aim, and a picture of the page as the aim found it, if there is one. */
export interface Aimed extends Aim {
  picture(): Promise<Picture | undefined>;
}

const NEVER = Number.POSITIVE_INFINITY;
const MAX_MOMENTS = 4;
const MAX_AIMS = 64;
const LOAD_MS = 1000;
/** A frame of another origin cannot see that the page around it has just scrolled. That page says so a frame later. */
const SCROLL_NOTICE_MS = 100;
/** After a call, when a picture that the page has outdated is taken again. An agent is thinking by then. */
const RETAKES_MS = [300, 1200, 3500];

const shows = ({ from, takenAt, changedAt }: Moment, time: number): boolean =>
  from <= time && Math.min(changedAt.content, changedAt.scroll) > Math.max(time, takenAt);

const lacksPlace = ({ missing }: Vetted | Missing): boolean => missing === "secret_field" || missing === "secret_text";

/** Takes one tab's pictures, and knows which of the latest showed the page as it was at a given time. */
export class Camera {
  readonly #tab: Tab;
  readonly #gate: Gate;
  readonly #moments: Moment[] = [];
  readonly #aimsById = new Map<string, Aimed>();
  #looks = 0;
  #sawSecret = false;
  #retake: NodeJS.Timeout | undefined;

  constructor(tab: Tab, gate: Gate) {
    this.#tab = tab;
    this.#gate = gate;
    tab.on("report", (report) => {
      if (report.is === "changed") this.#changed(report.what, report.sinceLook);
      else if (report.is === "aimed") this.#aimed(report);
    });
    const replaced = (): void => (["content", "scroll"] as const).forEach((what) => this.#changed(what, NEVER));
    tab.on("worldEnded", replaced).on("navigated", replaced);
    tab.on("closed", () => clearTimeout(this.#retake));
  }

  /** A second shot has the layout, and a box that moved may have come to rest by then. */
  async shoot(): Promise<Shot> {
    const shot = await this.#shootOnce();
    return lacksPlace(shot) ? this.#shootOnce() : shot;
  }

  /** Shoots the document that replaces this one, if one does. Chromium may fail a screenshot before it reports that. */
  async shootNext(document: number): Promise<Shot | undefined> {
    const { promise, resolve } = deferred();
    this.#tab.once("loaded", resolve);
    await within(LOAD_MS, promise, undefined);
    this.#tab.off("loaded", resolve);
    return this.#tab.documents === document ? undefined : this.shoot();
  }

  pictureAt(time: number): Picture | undefined {
    return this.#moments.findLast((moment) => shows(moment, time))?.picture;
  }

  aim(id: string): Aimed | undefined {
    return this.#aimsById.get(id);
  }

  /** Has a picture ready for the next call. It is stored if that call needs it. */
  keepUp(isIdle: () => boolean, [ms, ...later] = RETAKES_MS): void {
    clearTimeout(this.#retake);
    if (ms === undefined || this.#tab.session.ended) return;
    this.#retake = setTimeout(() => {
      const changedAt = this.#moments.at(-1)?.changedAt;
      if (isIdle() && (changedAt?.content !== NEVER || changedAt.scroll !== NEVER)) void this.shoot();
      this.keepUp(isIdle, later);
    }, ms).unref();
  }

  async #shootOnce(): Promise<Shot> {
    const moment = this.#begin(++this.#looks);
    const document = this.#tab.documents;
    const look = { id: moment.look, onSeen: () => (moment.from = performance.now()), withLayout: this.#sawSecret };
    const shot = await vet(this.#tab, this.#gate, () => this.#capture(moment), look);
    this.#sawSecret = shot.missing ? lacksPlace(shot) : !shot.isPlain;
    if (shot.missing) return shot;
    moment.secretsVersion = this.#gate.version;
    return (moment.picture = { ...shot, document });
  }

  #begin(look: number): Moment {
    const moment = { look, from: NEVER, takenAt: NEVER, changedAt: { content: NEVER, scroll: NEVER } };
    return pushRecent(this.#moments, moment, MAX_MOMENTS);
  }

  async #capture(moment: Moment): Promise<Buffer> {
    const { link, session } = this.#tab;
    const settings = { format: "jpeg", quality: 60, optimizeForSpeed: true } as const;
    const { data } = await link.call(session, "Page.captureScreenshot", settings);
    moment.takenAt = performance.now();
    return Buffer.from(data, "base64");
  }

  #changed(what: "content" | "scroll", sinceLook: number): void {
    for (const { look, changedAt } of this.#moments)
      if (look <= sinceLook) changedAt[what] = Math.min(changedAt[what], performance.now());
  }

  #aimed({ id, kind, box }: Aim): void {
    const at = performance.now();
    const moments = [...this.#moments];
    const scrolled = this.#shootScrolled(at);
    const hadNotScrolled = ({ changedAt }: Moment): boolean =>
      box !== undefined || Math.min(changedAt.scroll, performance.now()) > at + SCROLL_NOTICE_MS;
    const picture = async (): Promise<Picture | undefined> =>
      (await scrolled) ?? moments.findLast((moment) => shows(moment, at) && hadNotScrolled(moment))?.picture;
    setRecent(this.#aimsById, id, { id, kind, box, picture }, MAX_AIMS);
  }

  /**
   * A client scrolls to an element and presses it within one frame. If nothing else has changed, the last look still
   * vouches for the page, so a bare screenshot will do. That needs no answer from a page that is about to leave.
   */
  async #shootScrolled(at: number): Promise<Picture | undefined> {
    const { look = 0, picture, changedAt, secretsVersion } = this.#moments.at(-1) ?? {};
    const hasJustScrolled = changedAt?.content === NEVER && changedAt.scroll !== NEVER;
    if (!picture?.isPlain || !hasJustScrolled || secretsVersion !== this.#gate.version) return undefined;
    const moment = Object.assign(this.#begin(look), { from: at, secretsVersion });
    const bytes = await whileOnPage(this.#tab, this.#capture(moment));
    // A script can fill a field with no sign of a change.
    if (!bytes || !shows(moment, at) || this.#tab.hasSecretField) return undefined;
    return (moment.picture = { ...picture, ...unpainted(bytes), boxes: {} });
  }
}

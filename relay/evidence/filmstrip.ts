import { mapValues } from "../../common/json.ts";
import { Pending, within } from "../../common/wait.ts";
import type { PictureMark, PictureRecord } from "../../protocol/frames.ts";
import type { OpenCall } from "../credit/open-call.ts";
import type { Box } from "../page/reports.ts";
import type { Tab } from "../tabs/tab.ts";
import type { Aimed, Camera, Picture, Shot } from "./camera.ts";
import type { ContentStore } from "./content-store.ts";
import type { SideFile } from "./side-file.ts";
import type { Missing, Vetted } from "./vetting.ts";

interface Waiting {
  call: Pick<OpenCall, "seq" | "aims" | "request">;
  /** The page as it was when the call began. */
  found: Picture | undefined;
  endedAt: number;
  /** The tab's counts of inputs and of documents when the call ended. */
  inputs: number;
  document: number;
}

interface Reel {
  camera: Camera;
  inputs: number;
  /** Set while a picture is being taken. Calls that end meanwhile share the next one. */
  waiting?: Waiting[] | undefined;
}

const MAX_WAITING = 256;
const FINISH_MS = 1500;

const rounded = (box: Box): Box => mapValues(box, (fraction) => Math.round(Number(fraction) * 1e4) / 1e4) as Box;

/** Gives each acting call a picture once it has ended. Nobody waits for one, apart from a relay that is stopping. */
export class Filmstrip {
  readonly #store: ContentStore;
  readonly #index: SideFile;
  readonly #reelsByTab = new WeakMap<Tab, Reel>();
  readonly #work = new Pending();

  constructor(store: ContentStore, index: SideFile) {
    this.#store = store;
    this.#index = index;
  }

  beginEpisode(): void {
    this.#store.beginEpisode();
  }

  watch(tab: Tab, camera: Camera): void {
    this.#reelsByTab.set(tab, { camera, inputs: 0 });
  }

  /** An input or a navigation has been sent to the tab. */
  noteInput(tab: Tab): void {
    const reel = this.#reelsByTab.get(tab);
    if (reel) reel.inputs++;
  }

  keepUp(tab: Tab, isIdle: () => boolean): void {
    if (!this.#store.isFull) this.#reelsByTab.get(tab)?.camera.keepUp(isIdle);
  }

  add(call: Pick<OpenCall, "seq" | "aims" | "tab" | "entry" | "request">): void {
    const { seq: entry, tab } = call;
    const reel = tab && this.#reelsByTab.get(tab);
    if (!reel) return this.#write({ entry, missing: "no_tab" });
    if (this.#store.isFull) return this.#write({ entry, ...this.#store.turnDown() });
    if ((reel.waiting?.length ?? 0) >= MAX_WAITING) return this.#write({ entry, missing: "unreadable" });
    const found = call.request.acts ? reel.camera.pictureAt(call.entry.began) : undefined;
    const waiting = { call, found, endedAt: performance.now(), inputs: reel.inputs, document: tab.documents };
    const current = call.request.acts ? undefined : reel.camera.pictureAt(performance.now());
    if (current) return void this.#work.add(this.#record(waiting, current, reel));
    if (reel.waiting) return void reel.waiting.push(waiting);
    reel.waiting = [waiting];
    void this.#work.add(this.#film(tab, reel, reel.waiting));
  }

  /** A picture that the agent took with this entry. */
  addScreenshot(entry: number, extension: string, vetting: Promise<Vetted | Missing>): void {
    const keeping = vetting.then(async (shot) => (shot.missing ? shot : this.#store.keep(shot.bytes, extension)));
    void this.#work.add(keeping.then((kept) => this.#write({ entry, screenshot: true, ...kept } as PictureRecord)));
  }

  /** Gives the pictures that are under way a moment. */
  async finish(): Promise<void> {
    await within(FINISH_MS, this.#work.all(), undefined);
  }

  async #film(tab: Tab, reel: Reel, waiting: Waiting[]): Promise<void> {
    for (let calls = waiting.splice(0); calls.length > 0; calls = waiting.splice(0)) {
      const document = tab.documents;
      // The picture that was being taken may do for the calls that just read.
      const shown = calls.map(({ call, endedAt }) => (call.request.acts ? undefined : reel.camera.pictureAt(endedAt)));
      const isOvertaken = (): boolean => reel.inputs !== calls.at(-1)?.inputs;
      let shot = (shown.every(Boolean) && shown.at(-1)) || (await reel.camera.shoot());
      // A navigation spoils a shot. With no input since the call ended, it is the call's own doing: try again.
      if (shot.missing === "unreadable" && !isOvertaken()) shot = (await reel.camera.shootNext(document)) ?? shot;
      if (shot.missing === "unreadable" && isOvertaken()) shot = { missing: "overtaken" };
      const { camera, inputs } = reel;
      for (const call of calls) await this.#record(call, shot, { camera, inputs });
    }
    reel.waiting = undefined;
  }

  async #record({ call, found, inputs, document }: Waiting, shot: Shot, reel: Reel): Promise<void> {
    const late = reel.inputs !== inputs;
    const after = !shot.missing && late && shot.document !== document ? ({ missing: "overtaken" } as const) : shot;
    const aims = [...call.aims.keys()].flatMap((id) => reel.camera.aim(id) ?? []);
    const pictures = await Promise.all(aims.map((aim) => aim.picture()));
    const before = pictures[0] ?? found;
    const keptBefore = before && (await this.#store.keep(before.bytes, "jpg")).file;
    const kept = after.missing ? after : await this.#store.keep(after.bytes, "jpg");

    const marksOn = (file: string | undefined, boxOf: (aim: Aimed, index: number) => Box | undefined): PictureMark[] =>
      aims.flatMap((aim, index) => {
        const box = boxOf(aim, index);
        return file && box ? { file, kind: aim.kind, ...rounded(box) } : [];
      });
    const pressOn = ({ viewport }: Picture, { id }: Aimed): Box | undefined => {
      const press = call.aims.get(id);
      return press && { x: press.x / viewport.width, y: press.y / viewport.height, width: 0, height: 0 };
    };
    const all = [
      ...marksOn(keptBefore, (aim, index) =>
        before && pictures[index] === before ? (aim.box ?? pressOn(before, aim)) : undefined,
      ),
      ...marksOn(kept.missing ? undefined : kept.file, ({ id }) => (after.missing ? undefined : after.boxes[id])),
    ];
    const marks = [...new Map(all.map((mark) => [JSON.stringify(mark), mark])).values()];
    const click = marks.find(({ kind }) => kind === "click");
    this.#write({
      entry: call.seq,
      ...(kept.missing ? { missing: kept.missing } : { file: kept.file, ...(late && { late }) }),
      ...(keptBefore && { before: keptBefore }),
      ...(call.aims.size > 0 && { marks }),
      ...(click && { click: { file: click.file, x: click.x + click.width / 2, y: click.y + click.height / 2 } }),
    });
  }

  #write(record: PictureRecord): void {
    this.#index.write([JSON.stringify(record)]);
  }
}

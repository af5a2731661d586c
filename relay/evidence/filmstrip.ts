import { Pending, within } from "../../common/wait.ts";
import type { PictureRecord } from "../../protocol/frames.ts";
import type { Tab } from "../tabs/tab.ts";
import type { Shot, View } from "./camera.ts";
import type { PictureStore } from "./picture-store.ts";

/** A press of a mouse button, in CSS pixels from the corner of the viewport. */
interface Press {
  x: number;
  y: number;
  /** Which of the tab's documents it was in. */
  document: number;
  scroll?: { x: number; y: number };
}

interface EndedCall {
  seq: number;
  tab: Tab | undefined;
  press: Press | undefined;
}

interface Picture {
  file: string;
  view: View;
}

interface Waiting {
  entry: number;
  press: Press | undefined;
  /** The tab's counts of inputs and of documents when the call ended. */
  inputs: number;
  document: number;
}

const MAX_WAITING = 256;
const FINISH_MS = 1500;

function clickOn({ file, view }: Picture, press: Press): PictureRecord["click"] {
  if (view.document !== press.document) return undefined;
  const x = (press.x + (press.scroll?.x ?? view.x) - view.x) / view.width;
  const y = (press.y + (press.scroll?.y ?? view.y) - view.y) / view.height;
  const rounded = (fraction: number): number => Math.round(fraction * 1e4) / 1e4;
  return x >= 0 && x <= 1 && y >= 0 && y <= 1 ? { file, x: rounded(x), y: rounded(y) } : undefined;
}

/** Gives each acting call a picture once it has ended. Nobody waits for one, apart from a relay that is stopping. */
export class Filmstrip {
  readonly #store: PictureStore;
  readonly #shoot: (tab: Tab) => Promise<Shot>;
  /** A tab enters when a picture of it is being taken. Calls that end meanwhile share the next one. */
  readonly #waitingByTab = new Map<Tab, Waiting[]>();
  readonly #latestByTab = new WeakMap<Tab, Picture>();
  readonly #pressesByTab = new WeakMap<Tab, Press>();
  readonly #inputsByTab = new WeakMap<Tab, number>();
  readonly #work = new Pending();

  constructor(store: PictureStore, shoot: (tab: Tab) => Promise<Shot>) {
    this.#store = store;
    this.#shoot = shoot;
  }

  watch(tab: Tab): void {
    tab.on("report", (report) => {
      if (report.is === "inputBegan" && report.press)
        this.#pressesByTab.set(tab, { ...report.press, document: tab.documents });
    });
  }

  /** An input or a navigation has been sent to the tab. */
  noteInput(tab: Tab): void {
    this.#inputsByTab.set(tab, this.#inputs(tab) + 1);
  }

  add({ seq: entry, tab, press }: EndedCall): void {
    const waiting = tab && this.#waitingByTab.get(tab);
    if (!tab || this.#store.isFull || (waiting?.length ?? 0) >= MAX_WAITING) {
      const missing = !tab ? "no_tab" : this.#store.isFull ? "disk_cap" : "unreadable";
      return void this.#work.add(this.#store.index({ entry, missing }));
    }
    // The page's own report of that press says how far it was scrolled.
    const seen = this.#pressesByTab.get(tab);
    const isSame =
      seen && press && seen.document === press.document && Math.hypot(seen.x - press.x, seen.y - press.y) < 2;
    const call = { entry, press: isSame ? seen : press, inputs: this.#inputs(tab), document: tab.documents };
    if (waiting) return void waiting.push(call);
    this.#waitingByTab.set(tab, [call]);
    void this.#work.add(this.#film(tab));
  }

  /** Gives the pictures that are under way a moment. */
  async finish(): Promise<void> {
    await within(FINISH_MS, this.#work.all(), undefined);
  }

  #inputs(tab: Tab): number {
    return this.#inputsByTab.get(tab) ?? 0;
  }

  async #film(tab: Tab): Promise<void> {
    const waiting = this.#waitingByTab.get(tab) ?? [];
    for (let calls = waiting.splice(0); calls.length > 0; calls = waiting.splice(0)) {
      const document = tab.documents;
      let shot = await this.#shoot(tab);
      // The tab navigated during the shot. With no input since the call ended, that is the call's own doing: try again.
      if (shot.missing === "unreadable" && this.#inputs(tab) !== calls.at(-1)?.inputs) shot = { missing: "overtaken" };
      else if (shot.missing === "unreadable" && tab.documents !== document) shot = await this.#shoot(tab);
      const inputs = this.#inputs(tab);
      const kept = shot.missing ? { missing: shot.missing } : await this.#store.keep(shot.picture);
      const before = this.#latestByTab.get(tab);
      const after = !shot.missing && "file" in kept && kept.file ? { file: kept.file, view: shot.view } : undefined;
      if (after) this.#latestByTab.set(tab, after);
      for (const call of calls) {
        const { entry, press } = call;
        const click = press && ((before && clickOn(before, press)) ?? (after && clickOn(after, press)));
        const late = after !== undefined && inputs !== call.inputs;
        const own =
          late && after.view.document !== call.document
            ? { missing: "overtaken" as const }
            : { ...kept, ...(late && { late }) };
        await this.#store.index({ entry, ...own, ...(click && { click }) });
      }
    }
    this.#waitingByTab.delete(tab);
  }
}

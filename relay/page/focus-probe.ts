import { setTimeout as sleep } from "node:timers/promises";
import type { Protocol } from "devtools-protocol";
import type { Link } from "../cdp/link.ts";
import type { Tab } from "../tabs/tab.ts";
import type { Focus } from "./reports.ts";
import type { WatcherScript } from "./watcher.ts";
import type { World } from "./world.ts";

const MAX_STEPS = 64;
const FOCUS_HANDOVER_MS = 20;
const FRAME_OWNERS = new Set(["iframe", "frame", "object", "embed", "fencedframe"]);

/** Finds out what kind of field has the focus, through frames and shadow roots. A plain field takes one round trip. */
export class FocusProbe {
  readonly #link: Link;
  readonly #script: WatcherScript;
  readonly #deadlineMs: number;

  constructor(link: Link, script: WatcherScript, deadlineMs: number) {
    this.#link = link;
    this.#script = script;
    this.#deadlineMs = deadlineMs;
  }

  focus(tab: Tab): Promise<Focus> {
    return tab.ask(() => this.#onPage(tab), this.#deadlineMs, "unknown");
  }

  /** A page hears late that a frame in another process has taken the focus, and until then says that nothing has it. */
  async #onPage(tab: Tab): Promise<Focus> {
    const focus = await this.#inFrame(tab, tab.id, MAX_STEPS);
    if (focus !== "nothing" || tab.worlds.size <= 1) return focus;
    await sleep(FOCUS_HANDOVER_MS);
    return this.#inFrame(tab, tab.id, MAX_STEPS);
  }

  async #inFrame(tab: Tab, frameId: string, steps: number): Promise<Focus> {
    const world = tab.worlds.of(frameId);
    if (!world) return "unknown";
    // By unique id, so that the next document cannot answer for this one.
    const question = {
      expression: `${this.#script.name}.focus()`,
      uniqueContextId: world.uniqueContextId,
      silent: true,
    };
    const { result } = await this.#link.call(world.session, "Runtime.evaluate", question);
    return this.#descend(tab, world, result, steps);
  }

  async #descend(tab: Tab, world: World, found: Protocol.Runtime.RemoteObject, steps: number): Promise<Focus> {
    if (found.type === "string") return found.value as Focus;
    const { objectId } = found;
    if (objectId === undefined || found.subtype !== "node" || steps === 0) return "unknown";
    const { session, contextId } = world;
    try {
      const { node } = await this.#link.call(session, "DOM.describeNode", { objectId, depth: 0, pierce: true });
      if (FRAME_OWNERS.has(node.localName))
        return node.frameId ? await this.#inFrame(tab, node.frameId, steps - 1) : "unknown";
      const closed = node.shadowRoots?.find((root) => root.shadowRootType === "closed");
      if (!closed) return await this.#descend(tab, world, await this.#callOn(world, objectId, "judge"), 0);

      const resolve = { backendNodeId: closed.backendNodeId, executionContextId: contextId };
      const root = (await this.#link.call(session, "DOM.resolveNode", resolve)).object.objectId ?? "";
      const inner = await this.#callOn(world, root, "focus");
      this.#link.tell(session, "Runtime.releaseObject", { objectId: root });
      return await this.#descend(tab, world, inner, steps - 1);
    } finally {
      this.#link.tell(session, "Runtime.releaseObject", { objectId });
    }
  }

  async #callOn(world: World, objectId: string, method: "focus" | "judge"): Promise<Protocol.Runtime.RemoteObject> {
    const functionDeclaration = `function () { return ${this.#script.name}.${method}(this) }`;
    return (
      await this.#link.call(world.session, "Runtime.callFunctionOn", { objectId, functionDeclaration, silent: true })
    ).result;
  }
}

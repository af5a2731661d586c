import { setTimeout as sleep } from "node:timers/promises";
import type { Protocol } from "devtools-protocol";
import type { Link } from "../cdp/link.ts";
import type { Session } from "../cdp/session.ts";
import type { Tab } from "../tabs/tab.ts";
import type { WatcherScript } from "./watcher.ts";
import type { World } from "./world.ts";

const MAX_WORLDS = 500;
const MAX_TRIES = 6;
const RETRY_MS = 15;
const OBJECT_GROUP = "field-reader";

/** Has a tab's watchers report what its secret fields hold. Setting `value` by script fires no event, so we ask. */
export class FieldReader {
  readonly #link: Link;
  readonly #script: WatcherScript;
  readonly #deadlineMs: number;

  constructor(link: Link, script: WatcherScript, deadlineMs: number) {
    this.#link = link;
    this.#script = script;
    this.#deadlineMs = deadlineMs;
  }

  /** True when every frame was read; their secrets are known by then. */
  read(tab: Tab): Promise<boolean> {
    return tab.ask(() => this.#readUntilSteady(tab), this.#deadlineMs, false);
  }

  /** A frame that navigates meanwhile has reported on its way out, and its next document gets the next try. */
  async #readUntilSteady(tab: Tab): Promise<boolean> {
    for (let tries = 1; ; tries++) {
      if (await this.#readFrames(tab).catch(() => false)) return true;
      if (tries === MAX_TRIES || tab.session.ended) return false;
      await sleep(tries * RETRY_MS);
    }
  }

  async #readFrames(tab: Tab): Promise<boolean> {
    const worlds = tab.worlds.all().slice(0, MAX_WORLDS);
    const sessions = new Set(worlds.map(({ session }) => session));
    await Promise.all(
      [...sessions].map((session) =>
        this.#readRenderer(
          session,
          worlds.filter((world) => world.session === session),
        ),
      ),
    );
    return tab.worlds.of(tab.id) !== undefined && tab.worlds.size <= MAX_WORLDS;
  }

  /** No script can enter a closed shadow root, but Chromium's search does: more inputs than were seen gives one away. */
  async #readRenderer(session: Session, worlds: World[]): Promise<void> {
    const [present, ...seen] = await Promise.all([
      this.#countInputs(session),
      ...worlds.map((world) => this.#readWorld(world)),
    ]);
    if (present <= seen.reduce((sum, count) => sum + count, 0)) return;
    await Promise.all(worlds.map((world) => this.#adoptClosedRoots(world)));
    this.#link.tell(session, "Runtime.releaseObjectGroup", { objectGroup: OBJECT_GROUP });
  }

  async #countInputs(session: Session): Promise<number> {
    this.#link.tell(session, "DOM.enable");
    const search = this.#link.call(session, "DOM.performSearch", { query: "<input>" });
    this.#link.tell(session, "DOM.disable");
    return (await search).resultCount;
  }

  async #readWorld(world: World): Promise<number> {
    const count: unknown = (await this.#evaluate(world, `${this.#script.name}.read()`)).value;
    if (typeof count !== "number") throw new Error("the watcher is not running in this frame");
    return count;
  }

  async #adoptClosedRoots(world: World): Promise<void> {
    const { session, contextId } = world;
    const objectId = (await this.#evaluate(world, "document")).objectId ?? "";
    const { node } = await this.#link.call(session, "DOM.describeNode", { objectId, depth: -1, pierce: true });
    await Promise.all(
      closedRootsUnder(node).map(async (backendNodeId) => {
        const resolve = { backendNodeId, executionContextId: contextId, objectGroup: OBJECT_GROUP };
        const { object } = await this.#link.call(session, "DOM.resolveNode", resolve);
        const functionDeclaration = `function () { ${this.#script.name}.adopt(this) }`;
        await this.#link.call(session, "Runtime.callFunctionOn", {
          objectId: object.objectId ?? "",
          functionDeclaration,
        });
      }),
    );
    await this.#readWorld(world);
  }

  async #evaluate({ session, uniqueContextId }: World, expression: string): Promise<Protocol.Runtime.RemoteObject> {
    const question = { expression, uniqueContextId, silent: true, objectGroup: OBJECT_GROUP };
    return (await this.#link.call(session, "Runtime.evaluate", question)).result;
  }
}

/** Frames are left to their own worlds. */
function closedRootsUnder(node: Protocol.DOM.Node): number[] {
  const authorRoots = (node.shadowRoots ?? []).filter((root) => root.shadowRootType !== "user-agent");
  const below = [...authorRoots, ...(node.children ?? [])].flatMap(closedRootsUnder);
  return node.shadowRootType === "closed" ? [node.backendNodeId, ...below] : below;
}

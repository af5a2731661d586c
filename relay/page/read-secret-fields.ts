import { setTimeout as sleep } from "node:timers/promises";
import type { Protocol } from "devtools-protocol";
import type { SessionState } from "../cdp/session-state.ts";
import type { Page, World } from "./isolated-worlds.ts";

const MAX_WORLDS = 500;
const MAX_TRIES = 6;
const RETRY_MS = 15;
const OBJECT_GROUP = "field-reader";

/**
 * Has a page's watchers report what its secret fields hold, since setting `value` by script fires no event. A frame
 * that navigates meanwhile has reported on its way out, and its next document gets the next try.
 */
export async function readFields(page: Page): Promise<boolean> {
  for (let tries = 1; ; tries++) {
    if (await readFrames(page).catch(() => false)) return true;
    if (tries === MAX_TRIES || page.session.ended) return false;
    await sleep(tries * RETRY_MS);
  }
}

export async function emptySecretFields(page: Page): Promise<void> {
  const worlds = page.worlds.all().slice(0, MAX_WORLDS);
  await Promise.allSettled(worlds.map((world) => evaluate(page, world, `${page.script.name}.empty()`)));
}

async function readFrames(page: Page): Promise<boolean> {
  const worlds = page.worlds.all().slice(0, MAX_WORLDS);
  const sessions = new Set(worlds.map(({ session }) => session));
  await Promise.all(
    [...sessions].map((session) =>
      readRenderer(
        page,
        session,
        worlds.filter((world) => world.session === session),
      ),
    ),
  );
  return page.worlds.of(page.id) !== undefined && page.worlds.size <= MAX_WORLDS;
}

/** No script can enter a closed shadow root, but Chromium's search does: more inputs than were seen gives one away. */
async function readRenderer(page: Page, session: SessionState, worlds: World[]): Promise<void> {
  const [present, ...seen] = await Promise.all([
    countInputs(page, session),
    ...worlds.map((world) => readWorld(page, world)),
  ]);
  if (present <= seen.reduce((sum, count) => sum + count, 0)) return;
  await Promise.all(worlds.map((world) => adoptClosedRoots(page, world)));
  page.link.tell(session, "Runtime.releaseObjectGroup", { objectGroup: OBJECT_GROUP });
}

async function countInputs(page: Page, session: SessionState): Promise<number> {
  page.link.tell(session, "DOM.enable");
  const search = page.link.call(session, "DOM.performSearch", { query: "<input>" });
  page.link.tell(session, "DOM.disable");
  return (await search).resultCount;
}

async function readWorld(page: Page, world: World): Promise<number> {
  const count: unknown = (await evaluate(page, world, `${page.script.name}.read()`)).value;
  if (typeof count !== "number") throw new Error("the watcher is not running in this frame");
  return count;
}

async function adoptClosedRoots(page: Page, world: World): Promise<void> {
  const { session, contextId } = world;
  const objectId = (await evaluate(page, world, "document")).objectId ?? "";
  const { node } = await page.link.call(session, "DOM.describeNode", { objectId, depth: -1, pierce: true });
  await Promise.all(
    closedRootsUnder(node).map(async (backendNodeId) => {
      const resolve = { backendNodeId, executionContextId: contextId, objectGroup: OBJECT_GROUP };
      const { object } = await page.link.call(session, "DOM.resolveNode", resolve);
      const functionDeclaration = `function () { ${page.script.name}.adopt(this) }`;
      await page.link.call(session, "Runtime.callFunctionOn", {
        objectId: object.objectId ?? "",
        functionDeclaration,
      });
    }),
  );
  await readWorld(page, world);
}

async function evaluate(
  page: Page,
  { session, uniqueContextId }: World,
  expression: string,
): Promise<Protocol.Runtime.RemoteObject> {
  const question = { expression, uniqueContextId, silent: true, objectGroup: OBJECT_GROUP };
  return (await page.link.call(session, "Runtime.evaluate", question)).result;
}

/** Frames are left to their own worlds. */
function closedRootsUnder(node: Protocol.DOM.Node): number[] {
  const authorRoots = (node.shadowRoots ?? []).filter((root) => root.shadowRootType !== "user-agent");
  const below = [...authorRoots, ...(node.children ?? [])].flatMap(closedRootsUnder);
  return node.shadowRootType === "closed" ? [node.backendNodeId, ...below] : below;
}

import { setTimeout as sleep } from "node:timers/promises";
import type { Protocol } from "devtools-protocol";
import type { Focus } from "./watcher-messages.ts";
import type { Page, World } from "./isolated-worlds.ts";

const MAX_STEPS = 64;
const FOCUS_HANDOVER_MS = 20;
const FRAME_OWNERS = new Set(["iframe", "frame", "object", "embed", "fencedframe"]);

/** Finds out what kind of field has the focus, through frames and shadow roots. A plain field takes one round trip. */
export async function findFocus(page: Page): Promise<Focus> {
  const focus = await inFrame(page, page.id, MAX_STEPS);
  if (focus !== "nothing" || page.worlds.size <= 1) return focus;
  // A page hears late that a frame in another process has taken the focus, and until then says that nothing has it.
  await sleep(FOCUS_HANDOVER_MS);
  return inFrame(page, page.id, MAX_STEPS);
}

async function inFrame(page: Page, frameId: string, steps: number): Promise<Focus> {
  const world = page.worlds.of(frameId);
  if (!world) return "unknown";
  // By unique id, so that the next document cannot answer for this one.
  const question = {
    expression: `${page.script.name}.focus()`,
    uniqueContextId: world.uniqueContextId,
    silent: true,
  };
  const { result } = await page.link.call(world.session, "Runtime.evaluate", question);
  return descend(page, world, result, steps);
}

async function descend(page: Page, world: World, found: Protocol.Runtime.RemoteObject, steps: number): Promise<Focus> {
  if (found.type === "string") return found.value as Focus;
  const { objectId } = found;
  if (objectId === undefined || found.subtype !== "node" || steps === 0) return "unknown";
  const { session, contextId } = world;
  try {
    const { node } = await page.link.call(session, "DOM.describeNode", { objectId, depth: 0, pierce: true });
    if (FRAME_OWNERS.has(node.localName))
      return node.frameId ? await inFrame(page, node.frameId, steps - 1) : "unknown";
    const closed = node.shadowRoots?.find((root) => root.shadowRootType === "closed");
    if (!closed) return await descend(page, world, await callOn(page, world, objectId, "judge"), 0);

    const resolve = { backendNodeId: closed.backendNodeId, executionContextId: contextId };
    const root = (await page.link.call(session, "DOM.resolveNode", resolve)).object.objectId ?? "";
    const inner = await callOn(page, world, root, "focus");
    page.link.tell(session, "Runtime.releaseObject", { objectId: root });
    return await descend(page, world, inner, steps - 1);
  } finally {
    page.link.tell(session, "Runtime.releaseObject", { objectId });
  }
}

async function callOn(
  page: Page,
  world: World,
  objectId: string,
  method: "focus" | "judge",
): Promise<Protocol.Runtime.RemoteObject> {
  const functionDeclaration = `function () { return ${page.script.name}.${method}(this) }`;
  return (
    await page.link.call(world.session, "Runtime.callFunctionOn", { objectId, functionDeclaration, silent: true })
  ).result;
}

import type { Protocol } from "devtools-protocol";
import { deferred, ignore, within } from "../../common/wait.ts";
import type { MissingPicture } from "../../protocol/frames.ts";
import type { Sight } from "../page/reports.ts";
import type { World } from "../page/world.ts";
import type { Gate } from "../privacy/gate.ts";
import type { Tab } from "../tabs/tab.ts";

export type Missing = { missing: MissingPicture };

/** A picture that shows no secret, and what the page's watchers saw on both sides of it. */
export interface Vetted {
  missing?: undefined;
  bytes: Buffer;
  viewport: NonNullable<Sight["viewport"]>;
  boxes: Sight["boxes"];
}

/** The watchers are told `id`, and `onSeen` hears when they all have been. */
export interface Look {
  id: number;
  onSeen?(): void;
}

/** Kept from the first look, so that the second takes one round trip: the next call may be about to navigate. */
type Documents = Map<World, Promise<Protocol.Runtime.RemoteObject>>;

const DEADLINE_MS = 5000;
const MAX_WORLDS = 100;
const MAX_HTML = 8 * 1024 * 1024;
let groups = 0;

/** A screenshot or a question in flight is never answered once its page has been replaced. */
export async function whileOnPage<T>(tab: Tab, work: Promise<T>): Promise<T | undefined> {
  const left = deferred<undefined>();
  const leave = (): void => left.resolve(undefined);
  tab.on("navigated", leave).on("dialog", leave);
  const result = await within(DEADLINE_MS, Promise.race([work.catch(ignore), left.promise]), undefined);
  tab.off("navigated", leave).off("dialog", leave);
  return result;
}

/**
 * Gives what `capture` gives, unless a secret could be seen in it. It does not go through `Tab.ask`: a slow picture must
 * not count against the checks that decide what text is kept.
 */
export async function vet(
  tab: Tab,
  gate: Gate,
  capture: () => Promise<Buffer>,
  first: Look = { id: 0 },
): Promise<Vetted | Missing> {
  const vetted = tab.isBlocked ? undefined : await whileOnPage(tab, lookAround(tab, gate, capture, first));
  return vetted ?? { missing: tab.session.ended ? "no_tab" : tab.dialog ? "dialog" : "unreadable" };
}

/** The page runs on meanwhile, so it is looked at on both sides of the picture. */
async function lookAround(
  tab: Tab,
  gate: Gate,
  capture: () => Promise<Buffer>,
  first: Look,
): Promise<Vetted | Missing | undefined> {
  const top = tab.worlds.of(tab.id);
  const documents: Documents = new Map();
  const objectGroup = `vetting ${groups++}`;
  const look = async (id: number): Promise<Sight[]> => {
    if (tab.worlds.size > MAX_WORLDS) throw new Error("too many frames to look at");
    return Promise.all(tab.worlds.all().map((world) => lookAt(tab, world, id, documents, objectGroup)));
  };
  try {
    const [before, bytes] = await Promise.all([look(first.id).finally(() => first.onSeen?.()), capture()]);
    if (tab.worlds.of(tab.id) !== top) return undefined;
    // The fields are read too, so that what the page put into them is known when its text is searched.
    const [after, fieldsRead] = await Promise.all([look(0), gate.read(tab)]);
    const sights = [...before, ...after];
    const viewport = before.find((sight) => sight.viewport)?.viewport;
    if (sights.some(({ showsSecretField }) => showsSecretField)) return { missing: "secret_field" };
    if (!fieldsRead || !viewport) return undefined;
    const texts = new Set(sights.map(({ text }) => text));
    if ([...texts].some((text) => gate.secretsIn(text).length > 0)) return { missing: "secret_text" };
    const placesIn = (each: Sight[]) => each.flatMap(({ boxes }) => Object.entries(boxes));
    const stayed = new Set(placesIn(after).map((place) => JSON.stringify(place)));
    return {
      bytes,
      viewport,
      boxes: Object.fromEntries(placesIn(before).filter((place) => stayed.has(JSON.stringify(place)))),
    };
  } finally {
    for (const { session } of documents.keys()) tab.link.tell(session, "Runtime.releaseObjectGroup", { objectGroup });
  }
}

/** Chromium's serialiser enters closed shadow roots, which no script can. */
async function lookAt(
  { link, script }: Tab,
  world: World,
  look: number,
  documents: Documents,
  objectGroup: string,
): Promise<Sight> {
  const { session, uniqueContextId } = world;
  const evaluate = async (expression: string, returnByValue: boolean): Promise<Protocol.Runtime.RemoteObject> => {
    const question = { expression, returnByValue, uniqueContextId, silent: true, objectGroup };
    return (await link.call(session, "Runtime.evaluate", question)).result;
  };
  const document = documents.get(world) ?? evaluate("document", false);
  documents.set(world, document);
  const [seen, { outerHTML }] = await Promise.all([
    evaluate(`${script.name}.see(${look})`, true),
    document.then(({ objectId = "" }) => link.call(session, "DOM.getOuterHTML", { objectId, includeShadowDOM: true })),
  ]);
  const sight = seen.value as Sight | undefined;
  if (!sight || outerHTML.length > MAX_HTML) throw new Error("the frame cannot be looked at");
  return { ...sight, text: `${sight.text}\n${textOfHtml(outerHTML)}` };
}

/** The text of serialised HTML. An element that never closes runs to the end, which keeps this linear. */
function textOfHtml(html: string): string {
  return html.replace(/<(script|style)\b.*?(?:<\/\1>|$)|<!--.*?(?:-->|$)|<[^<>]*>/gs, "");
}

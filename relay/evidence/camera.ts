import type { Protocol } from "devtools-protocol";
import { ignore, within } from "../../common/wait.ts";
import type { MissingPicture } from "../../protocol/frames.ts";
import type { Sight } from "../page/reports.ts";
import type { World } from "../page/world.ts";
import type { Redactor } from "../privacy/redactor.ts";
import type { Tab } from "../tabs/tab.ts";

/** The part of a document that a picture shows, in CSS pixels. */
export type View = Sight["view"] & { document: number };
export type Shot = { picture: Buffer; view: View; missing?: undefined } | { missing: MissingPicture };

/** Kept from the first look, so that the second takes one round trip: the next call may be about to navigate. */
type Documents = Map<World, Promise<Protocol.Runtime.RemoteObject>>;

const DEADLINE_MS = 5000;
const MAX_WORLDS = 100;
const MAX_HTML = 8 * 1024 * 1024;
const OBJECT_GROUP = "camera";

/** The text of serialised HTML. An element that never closes runs to the end, which keeps this linear. */
function textOf(html: string): string {
  return html.replace(/<(script|style)\b.*?(?:<\/\1>|$)|<!--.*?(?:-->|$)|<[^<>]*>/gs, "");
}

/**
 * Takes a picture of a tab, unless a secret could be seen in it. It does not go through `Tab.ask`: a slow picture must
 * not count against the checks that decide what text is kept.
 */
export async function takePicture(tab: Tab, redactor: Redactor): Promise<Shot> {
  const shot = tab.isBlocked ? undefined : await within(DEADLINE_MS, shoot(tab, redactor).catch(ignore), undefined);
  return shot ?? { missing: tab.session.ended ? "no_tab" : tab.dialog ? "dialog" : "unreadable" };
}

/** The page runs on meanwhile, so it is looked at on both sides of the picture. */
async function shoot(tab: Tab, redactor: Redactor): Promise<Shot | undefined> {
  const { link } = tab;
  const document = tab.documents;
  const top = tab.worlds.of(tab.id);
  const documents: Documents = new Map();
  try {
    const [before, { data }] = await Promise.all([
      look(tab, documents),
      link.call(tab.session, "Page.captureScreenshot", { format: "jpeg", quality: 60, optimizeForSpeed: true }),
    ]);
    if (tab.worlds.of(tab.id) !== top) return undefined;
    // The fields are read too, so that what the page put into them is known when its text is searched.
    const [after, fieldsRead] = await Promise.all([look(tab, documents), tab.readFields()]);
    const sights = [...before, ...after];
    const view = before.find(({ isTop }) => isTop)?.view;
    if (sights.some(({ showsSecretField }) => showsSecretField)) return { missing: "secret_field" };
    if (!fieldsRead || !view) return undefined;
    const texts = new Set(sights.map(({ text }) => text));
    if ([...texts].some((text) => redactor.findsSecretIn(text))) return { missing: "secret_text" };
    return { picture: Buffer.from(data, "base64"), view: { ...view, document } };
  } finally {
    for (const { session } of documents.keys())
      link.tell(session, "Runtime.releaseObjectGroup", { objectGroup: OBJECT_GROUP });
  }
}

async function look(tab: Tab, documents: Documents): Promise<Sight[]> {
  if (tab.worlds.size > MAX_WORLDS) throw new Error("too many frames to look at");
  return Promise.all(tab.worlds.all().map((world) => lookAt(tab, world, documents)));
}

/** Chromium's serialiser enters closed shadow roots, which no script can. */
async function lookAt({ link, script }: Tab, world: World, documents: Documents): Promise<Sight> {
  const { session, uniqueContextId } = world;
  const evaluate = async (expression: string, returnByValue: boolean): Promise<Protocol.Runtime.RemoteObject> => {
    const question = { expression, returnByValue, uniqueContextId, silent: true, objectGroup: OBJECT_GROUP };
    return (await link.call(session, "Runtime.evaluate", question)).result;
  };
  const document = documents.get(world) ?? evaluate("document", false);
  documents.set(world, document);
  const [seen, { outerHTML }] = await Promise.all([
    evaluate(`${script.name}.see()`, true),
    document.then(({ objectId = "" }) => link.call(session, "DOM.getOuterHTML", { objectId, includeShadowDOM: true })),
  ]);
  const sight = seen.value as Sight | undefined;
  if (!sight || outerHTML.length > MAX_HTML) throw new Error("the frame cannot be looked at");
  return { ...sight, text: `${sight.text}\n${textOf(outerHTML)}` };
}

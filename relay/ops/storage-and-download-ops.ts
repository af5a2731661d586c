// Local storage and downloads.
import { readFile } from "node:fs/promises";
import { relative, sep } from "node:path";
import { filePart } from "../../protocol/data-plane-schemas.ts";
import type { Download, OriginStorage } from "../../protocol/browser-state-schemas.ts";
import type { Lease } from "../state/contexts.ts";
import { visitOrigins } from "../state/visit-origins.ts";
import { badValue, type Handlers, type OpContext } from "./op-context.ts";

/** Chromium's quota for one origin. */
const MAX_CHARACTERS = 5 * 1024 * 1024;

function originOf(text: string, where: string): string {
  if (/^https?:\/\/[^/?#@\\\s]+\/?$/i.test(text) && URL.canParse(text)) return new URL(text).origin;
  throw badValue(`"${where}" is not an origin such as https://example.com`);
}

function originsOf({ browser }: OpContext, lease: Lease | undefined, given: string[] | undefined): string[] {
  if (!given) return browser.history.originsIn(lease?.label ?? null);
  return [...new Set(given.map((origin, index) => originOf(origin, `origins.${index}`)))];
}

export async function readStorage(
  opContext: OpContext,
  lease: Lease | undefined,
  given?: string[],
): Promise<OriginStorage[]> {
  const origins = originsOf(opContext, lease, given).map((origin) => ({ origin }));
  const found = await visitOrigins(opContext.browser.link, lease?.id, origins);
  for (const { name, value } of found.flat()) opContext.runtime.secrets.learnCredential(value, name);
  return origins.map(({ origin }, index) => ({ origin, localStorage: found[index] ?? [] }));
}

/** `where` names the list in an error. */
export function checkStorage(given: OriginStorage[], where: string): OriginStorage[] {
  return given.map(({ origin, localStorage }, index) => {
    const characters = localStorage.reduce((sum, { name, value }) => sum + name.length + value.length, 0);
    if (characters > MAX_CHARACTERS) throw badValue(`"${where}.${index}" is larger than an origin's storage`);
    return { origin: originOf(origin, `${where}.${index}.origin`), localStorage };
  });
}

export async function writeStorage(
  { browser, runtime }: OpContext,
  lease: Lease | undefined,
  storage: OriginStorage[],
): Promise<void> {
  for (const { origin, localStorage } of storage) {
    browser.history.noteOrigin(lease?.label ?? null, origin);
    for (const { name, value } of localStorage) runtime.secrets.learnSeeded(value, name);
  }
  const changes = storage.flatMap(({ origin, localStorage: set }) => (set.length > 0 ? { origin, set } : []));
  await visitOrigins(browser.link, lease?.id, changes);
}

export async function downloadsIn({ browser }: OpContext, lease: Lease | undefined): Promise<Download[]> {
  await browser.downloads?.copying.all();
  return browser.history.downloads.filter(({ context }) => context === (lease?.label ?? null));
}

export const FILE_OPS: Handlers<`local_storage/${"get" | "set" | "clear"}` | `downloads/${"list" | "get"}`> = {
  async "local_storage/get"(opContext, { origins, context }) {
    return { origins: await readStorage(opContext, opContext.lease(context), origins) };
  },

  async "local_storage/set"(opContext, { origins, context }) {
    await writeStorage(opContext, opContext.lease(context), checkStorage(origins, "origins"));
    return {};
  },

  async "local_storage/clear"(opContext, { origins: given, context }) {
    const lease = opContext.lease(context);
    const origins = originsOf(opContext, lease, given);
    await visitOrigins(
      opContext.browser.link,
      lease?.id,
      origins.map((origin) => ({ origin, clear: true })),
    );
    return { origins };
  },

  async "downloads/list"(opContext, { context }) {
    return { downloads: await downloadsIn(opContext, opContext.lease(context)) };
  },

  async "downloads/get"(opContext, { guid, context }) {
    const download = (await downloadsIn(opContext, opContext.lease(context))).find((each) => each.guid === guid);
    if (!download) throw badValue('"guid" names no download of that context');
    if (download.path === null) return { download, parts: [] };
    const path = relative(opContext.runtime.home.path, download.path).replaceAll(sep, "/");
    return { download, parts: [filePart(path, await readFile(download.path))] };
  },
};

import { createReadStream } from "node:fs";
import { readdir, readFile, stat } from "node:fs/promises";
import { join, relative, sep } from "node:path";
import { Readable } from "node:stream";
import { ignore } from "../../common/promise-helpers.ts";
import { type Exported, filePart, HAR_FILE, STATE_FILE } from "../../protocol/data-plane-schemas.ts";
import { LOG_FILE } from "../../protocol/log-folder.ts";
import type { BrowserState } from "../../protocol/browser-state-schemas.ts";
import { isWorthKeeping } from "../browser/profile-files.ts";
import type { RelayRuntime } from "../runtime/runtime.ts";
import { readCookies } from "../ops/cookies.ts";
import { downloadsIn, readStorage } from "../ops/storage-and-download-ops.ts";
import { OpContext } from "../ops/op-context.ts";
import { describeLease, describeTabs } from "../ops/tabs.ts";
import type { Lease } from "../state/contexts.ts";
import { now } from "../state/episode-record.ts";
import { UPLOADS } from "../state/workspace-folder.ts";
import { IN_HOME, PROFILE_FOLDER } from "./parse-seed-parts.ts";

type Held = Pick<BrowserState, "cookies" | "local_storage" | "tabs" | "downloads">;

async function heldIn(opContext: OpContext, lease: Lease | undefined): Promise<Held> {
  return {
    cookies: await readCookies(opContext, lease),
    local_storage: await readStorage(opContext, lease),
    tabs: await describeTabs(opContext.browser, opContext.tabsIn(lease)),
    downloads: await downloadsIn(opContext, lease),
  };
}

async function stateOf(opContext: OpContext): Promise<BrowserState> {
  const { history, contexts: leases } = opContext.browser;
  await leases.prune();
  const contexts: BrowserState["contexts"] = {};
  for (const lease of leases.all()) {
    const { made_by, grants } = describeLease(lease);
    contexts[lease.label] = { made_by, grants, ...(await heldIn(opContext, lease)) };
  }
  return {
    ...(await heldIn(opContext, undefined)),
    closed_tabs: history.closedTabs,
    clock: { mode: "real", now: now() },
    start_tabs: history.startTabs.at(-1)?.tabs ?? [],
    contexts,
  };
}

/** A folder's files, by their paths in the answer. Links are not followed. */
async function filesIn(
  folder: string,
  prefix: string,
  isWanted: (path: string) => boolean,
): Promise<[string, string][]> {
  const files: [string, string][] = [];
  const waiting = [folder];
  for (const next of waiting) {
    for (const entry of (await readdir(next, { withFileTypes: true }).catch(ignore)) ?? []) {
      const file = join(next, entry.name);
      const path = prefix + relative(folder, file).replaceAll(sep, "/");
      if (entry.isDirectory()) waiting.push(file);
      else if (entry.isFile() && isWanted(path)) files.push([path, file]);
    }
  }
  return files;
}

/** The log may be large, so it is never held whole. It is only appended to, so it can be read after our turn. */
async function* withLog(
  { parts, omitted }: Exported,
  file: string,
  start: number,
  size: number,
): AsyncGenerator<string> {
  const text = JSON.stringify({ omitted, parts: [...parts, filePart(LOG_FILE, "")] });
  const key = '"bytes":"';
  const gap = text.lastIndexOf(key) + key.length;
  yield text.slice(0, gap);
  yield* createReadStream(file, { start, end: start + size - 1, encoding: "base64" });
  yield text.slice(gap);
}

/** A stream is the answer's JSON text. */
export async function get(runtime: RelayRuntime, allEpisodes: boolean): Promise<Exported | Readable> {
  const { options, limits, home, journal, evidence } = runtime;
  const opContext = await OpContext.unlogged(runtime);
  const { profile } = opContext.browser;
  const parts = [filePart(STATE_FILE, JSON.stringify(await stateOf(opContext)))];
  const omitted: string[] = [];
  let room = limits.dataBytes;
  const fitsIn = (path: string, size: number): boolean => {
    if (size > room) return !omitted.push(path);
    room -= size;
    return true;
  };

  // A harness that grades has run a task, even if its agent made no call.
  journal.episode.isUsed = true;
  const reset = allEpisodes ? undefined : journal.episode.reset;
  await opContext.runtime.calls.writeHeld();
  await opContext.browser.evidenceCollector.flush();
  journal.sync();
  const downloads = await filesIn(home.path, "", (path) => IN_HOME.test(path) && !path.startsWith(UPLOADS));
  const kept = profile ? await filesIn(profile, PROFILE_FOLDER, isWorthKeeping) : [];
  for (const [path, file] of [...downloads, ...kept]) {
    // Chromium makes and deletes files as it goes.
    const size = (await stat(file).catch(ignore))?.size;
    const content = size !== undefined && fitsIn(path, size) && (await readFile(file).catch(ignore));
    if (content) parts.push(filePart(path, content));
  }
  // The log gets its room after the files, since it can be had by the `log` op too.
  const log = join(options.logDir, LOG_FILE);
  const logStart = reset?.offset ?? 0;
  const logSize = ((await stat(log).catch(ignore))?.size ?? 0) - logStart;
  const hasLog = logSize > 0 && fitsIn(LOG_FILE, logSize);
  if (!evidence.requests.selection && options.har) {
    const pieces: string[] = [];
    for await (const piece of options.har(options.logDir, reset && { offset: evidence.requestsOffset, at: reset.at }))
      if (fitsIn(HAR_FILE, piece.length)) pieces.push(piece);
      else break;
    if (!omitted.includes(HAR_FILE)) parts.push(filePart(HAR_FILE, pieces.join("")));
  }
  const held = { parts, ...(omitted.length > 0 && { omitted }) };
  return hasLog ? Readable.from(withLog(held, log, logStart, logSize)) : held;
}

import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { codeOf } from "../common/errors.ts";
import { isObject, parseJson } from "../common/json.ts";
import { ownerState } from "../common/owner.ts";
import type { Line, LineBody } from "./lines.ts";

export const LOG_FILE = "browser-log.jsonl";
export const WRITE_AHEAD_FILE = "browser-log.wal";
export const LOCK_FILE = "browser-log.lock";
export const NETWORK_FILE = "browser-network.jsonl";
export const CONSOLE_FILE = "browser-console.jsonl";

/** A writer touches its lock this often, for those who cannot see its process. */
export const HEARTBEAT_MS = 500;
export const HEARTBEAT_STALE_MS = 3000;

/** Windows soon gives a dead process's pid to another, so there the heartbeat alone shows that a writer lives. */
export function writerState(lock: string): ReturnType<typeof ownerState> {
  const state = ownerState(lock);
  return state === "alive" && process.platform === "win32" ? "unknown" : state;
}

export function hasLiveWriter(folder: string): boolean {
  const lock = join(folder, LOCK_FILE);
  const state = writerState(lock);
  if (state !== "unknown") return state === "alive";
  return Math.abs(Date.now() - (statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? 0)) < HEARTBEAT_STALE_MS;
}

export function isLine(value: unknown): value is Line {
  return isObject(value) && Number.isSafeInteger(value.seq) && (value.seq as number) > 0;
}

/** The drafts in a folder's write-ahead file, by seq. A torn last draft was never acted on and is passed over. */
export function readDrafts(folder: string): Map<number, Line> {
  let text = "";
  try {
    text = readFileSync(join(folder, WRITE_AHEAD_FILE), "utf8");
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw error;
  }
  const drafts = text
    .replace(/^\uFEFF/, "")
    .split("\n")
    .map(parseJson)
    .filter(isLine);
  return new Map(drafts.map((draft) => [draft.seq, draft]));
}

export const INTERRUPTED = { ok: false, reason: "interrupted", error: "the relay stopped before this ended" } as const;

/** What a draft says once its writer is known to have died. */
export function asInterrupted<T extends LineBody>(draft: T): T {
  return draft.action ? { ...draft, action: { ...draft.action, ...INTERRUPTED } } : draft;
}

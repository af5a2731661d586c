import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { isObject, parseJson } from "../../common/json.ts";

/** A profile's files, by their paths within it. */
export type ProfileFiles = ReadonlyMap<string, Buffer>;

const PREFERENCES = "Default/Preferences";
/** Caches, locks, and the tabs that Chromium would open again. */
const LEFT_OUT =
  /(^|\/)(Singleton\w+|LOCK|lockfile|Sessions|Crashpad|BrowserMetrics[^/]*|(?!Script)[^/]*[Cc]ache)(\/|$)/;

export const isWorthKeeping = (path: string): boolean => !LEFT_OUT.test(path);

export function makeProfile(profile: string, downloads: string, files: ProfileFiles = new Map()): void {
  const given = parseJson(files.get(PREFERENCES)?.toString() ?? "");
  const theirs = isObject(given) ? given : {};
  const preferences = {
    ...theirs,
    credentials_enable_service: false,
    profile: {
      ...(isObject(theirs.profile) && theirs.profile),
      password_manager_leak_detection: false,
      exit_type: "Normal",
    },
    download: { default_directory: downloads },
  };
  for (const [path, content] of [...files, [PREFERENCES, JSON.stringify(preferences)] as const]) {
    mkdirSync(dirname(join(profile, path)), { recursive: true });
    writeFileSync(join(profile, path), content);
  }
}

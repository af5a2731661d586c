import { accessSync, constants, existsSync, readdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, join, resolve } from "node:path";
import { UsageError } from "../../common/errors.ts";

const NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"];

const USUAL_PLACES = [
  "/usr/bin/chromium",
  "/usr/lib/chromium/chromium",
  "/opt/google/chrome/chrome",
  "/Applications/Chromium.app/Contents/MacOS/Chromium",
  "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
  "C:\\Program Files\\Google\\Chrome\\Application\\chrome.exe",
];

const WITHIN_PLAYWRIGHT_BUILD = [
  "chrome-linux64/chrome",
  "chrome-linux-arm64/chrome",
  "chrome-linux/chrome",
  "chrome-mac-arm64/Google Chrome for Testing.app/Contents/MacOS/Google Chrome for Testing",
  "chrome-mac-x64/Google Chrome for Testing.app/Contents/MacOS/Google Chrome for Testing",
  "chrome-win64/chrome.exe",
];

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

function onPath(name: string): string[] {
  return (process.env.PATH ?? "")
    .split(delimiter)
    .filter(Boolean)
    .map((folder) => join(folder, name));
}

/** Newest first. */
function playwrightBuilds(): string[] {
  const caches = [".cache", "Library/Caches", "AppData/Local"].map((cache) => join(homedir(), cache, "ms-playwright"));
  return [process.env.PLAYWRIGHT_BROWSERS_PATH ?? "", ...caches].filter(existsSync).flatMap((cache) =>
    readdirSync(cache)
      .filter((name) => /^chromium-\d+$/.test(name))
      .sort((a, b) => b.localeCompare(a, "en", { numeric: true }))
      .flatMap((name) => WITHIN_PLAYWRIGHT_BUILD.map((program) => join(cache, name, program))),
  );
}

export function searchForChromium(): string | undefined {
  return [...NAMES.flatMap(onPath), ...USUAL_PLACES].find(isProgram) ?? playwrightBuilds().find(isProgram);
}

/** `given` is a path or a name on PATH. When it is wrong, that is an error and no other browser is tried. */
export function findChromium(given?: string): string {
  if (given === undefined) {
    const found = searchForChromium();
    if (found) return found;
    throw new UsageError("no Chromium found; install it (on Debian: apt-get install chromium) or pass --chromium PATH");
  }
  const found = [...(basename(given) === given ? onPath(given) : []), resolve(given)].find(isProgram);
  if (found) return found;
  throw new UsageError(`Chromium not found: ${given} is not a program that can be run`);
}

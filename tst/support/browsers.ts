import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { findChromium, searchForHeadlessShell } from "../../relay/browser/find.ts";

const FIREFOXES = ["/usr/bin/firefox-esr", "/usr/bin/firefox", "/Applications/Firefox.app/Contents/MacOS/firefox"];

/** Installs Debian's where there is none. */
function findOrInstall(search, name) {
  if (!search() && process.getuid() === 0 && existsSync("/etc/debian_version"))
    for (const words of [["update"], ["install", "-y", "--no-install-recommends", name]])
      execFileSync("apt-get", words, { stdio: "pipe", env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" } });
  return search();
}

function needed(search, name) {
  const found = findOrInstall(search, name);
  if (!found) throw new Error(`this test needs ${name}`);
  return found;
}

const SHELL = [searchForHeadlessShell, "chromium-headless-shell"];

export const findFirefox = () => needed(() => FIREFOXES.find(existsSync), "firefox-esr");
export const findHeadlessShell = () => needed(...SHELL);

/** The one that tabtrail runs in this test run. */
export const chromiumUnderTest = () => findChromium(process.env.TABTRAIL_CHROMIUM);

/** Vitest calls this once. The shell starts in a fraction of the time, and the tests start it some 300 times. */
export function setup() {
  process.env.TABTRAIL_CHROMIUM ||= findOrInstall(...SHELL) ?? findChromium();
}

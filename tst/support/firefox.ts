import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";

const PLACES = ["/usr/bin/firefox-esr", "/usr/bin/firefox", "/Applications/Firefox.app/Contents/MacOS/firefox"];

/** Installs Debian's where there is none. */
export function findFirefox() {
  if (!PLACES.some(existsSync))
    for (const words of [["update"], ["install", "-y", "--no-install-recommends", "firefox-esr"]])
      execFileSync("apt-get", words, { stdio: "pipe", env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" } });
  return PLACES.find(existsSync);
}

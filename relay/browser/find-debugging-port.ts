import { readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

/** The `--upstream` that stands for the browser that the user has open. */
export const RUNNING_BROWSER = "chrome";

/** Where Chrome, Edge and Chromium keep their default profiles. */
export function profileFolders(platform: string, env: NodeJS.ProcessEnv, home: string): string[] {
  if (platform === "darwin")
    return ["Google/Chrome", "Microsoft Edge", "Chromium"].map((app) => join(home, "Library/Application Support", app));
  if (platform === "win32")
    return ["Google/Chrome", "Microsoft/Edge", "Chromium"].map((app) =>
      join(env.LOCALAPPDATA ?? home, app, "User Data"),
    );
  return ["google-chrome", "microsoft-edge", "chromium"].map((app) =>
    join(env.XDG_CONFIG_HOME || join(home, ".config"), app),
  );
}

/** The sockets that those browsers have announced, the latest first. One that has quit may have left its file behind. */
export function announcedSockets(): string[] {
  return profileFolders(process.platform, process.env, homedir())
    .map((folder) => join(folder, "DevToolsActivePort"))
    .flatMap((file) => {
      const writtenAt = statSync(file, { throwIfNoEntry: false })?.mtimeMs;
      const [, port, path] = (writtenAt && /^(\d+)\s+(\/\S*)/.exec(readFileSync(file, "utf8").trim())) || [];
      return writtenAt && port ? { writtenAt, url: `ws://127.0.0.1:${port}${path}` } : [];
    })
    .sort((a, b) => b.writtenAt - a.writtenAt)
    .map(({ url }) => url);
}

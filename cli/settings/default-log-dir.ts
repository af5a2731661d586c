import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { isWritable } from "../../common/temp-folders.ts";

const LOGS = "tabtrail-logs";

function stateFolder(): string {
  const { XDG_STATE_HOME, LOCALAPPDATA } = process.env;
  const bySystem: Record<string, string | undefined> = {
    darwin: join(homedir(), "Library", "Logs"),
    win32: LOCALAPPDATA,
  };
  return XDG_STATE_HOME || bySystem[process.platform] || join(homedir(), ".local", "state");
}

/** Desktop clients start their MCP servers in a folder that cannot be written to. */
export function newLogDir(): string {
  const time = new Date()
    .toISOString()
    .replace(/\.\d+Z$/, "Z")
    .replaceAll(":", "-");
  const parent = isWritable(existsSync(LOGS) ? LOGS : ".") ? LOGS : join(stateFolder(), "tabtrail");
  return join(parent, `${time}-${randomBytes(2).toString("hex")}`);
}

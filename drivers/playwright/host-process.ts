// Loading Playwright MCP is most of a start. So its process is begun early, reads the settings, and then waits to serve.
import { once } from "node:events";
import type { Socket } from "node:net";
import { homedir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { UsageError } from "../../common/errors.ts";
import { parseJson } from "../../common/json.ts";
import { inPackage } from "../../common/package.ts";
import { removeFolder } from "../../common/scratch.ts";
import { within } from "../../common/wait.ts";
import { FileRules } from "../../protocol/file-rules.ts";
import { Child } from "../backend/child.ts";
import type { Resolved } from "./resolve.ts";

/** What the process may be asked before it is started. */
export interface HostQuestion {
  resolve: { args: readonly string[]; env: NodeJS.ProcessEnv; cwd: string };
}

/** It puts sockets under TMPDIR, and a socket's path may have about 100 bytes. */
const MAX_TMPDIR_LENGTH = 40;
const RESOLVE_MS = 60_000;

/** A process that nobody is using yet. It does not keep ours alive. */
let spare: Child | undefined;

function spawnHost(hidden: readonly string[]): Child {
  const command = [process.execPath, inPackage("dist/drivers/playwright/host.js")];
  const installs = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "ms-playwright");
  return new Child(command, { files: new FileRules({}), hidden }, (scratch) => ({
    XDG_CACHE_HOME: join(scratch, "cache"),
    // Its ffmpeg is still where the user installed it.
    ...(process.platform === "linux" && { PLAYWRIGHT_BROWSERS_PATH: process.env.PLAYWRIGHT_BROWSERS_PATH || installs }),
    ...(scratch.length <= MAX_TMPDIR_LENGTH && { TMPDIR: scratch }),
  }));
}

const ownVariables = (): NodeJS.ProcessEnv =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith("PLAYWRIGHT_MCP_")));

function setHeld({ process: child }: Child, how: "ref" | "unref"): void {
  for (const handle of [child, child.stdin, child.stdout, child.stderr]) (handle as Socket)[how]();
}

function dropSpare(): void {
  spare?.process.kill("SIGKILL");
  if (spare) removeFolder(spare.scratch);
  spare = undefined;
  process.off("exit", dropSpare);
}

export function keepSpareHost(child = spawnHost([])): void {
  dropSpare();
  setHeld((spare = child), "unref");
  process.once("exit", dropSpare);
}

/** The spare, unless it has died or was given one of the `hidden` values in its environment. */
export function takeHost(hidden: readonly string[]): Child {
  const child = spare;
  if (!child?.isAlive || child.inheritsAny(hidden)) {
    dropSpare();
    return spawnHost(hidden);
  }
  spare = undefined;
  setHeld(child, "ref");
  return child;
}

/** Has Playwright MCP's own code merge its flags, variables and config file. Gives `undefined` when there are none. */
export async function resolveInHost(args: readonly string[]): Promise<Resolved | undefined> {
  const env = ownVariables();
  if (args.length === 0 && Object.keys(env).length === 0) return undefined;
  const child = takeHost([]);
  const lines = createInterface(child.process.stdout);
  // Not on its command line, which anyone can read.
  const question: HostQuestion = { resolve: { args, env, cwd: process.cwd() } };
  child.process.stdin.write(`${JSON.stringify(question)}\n`);
  const answered = once(lines, "line").then(([line]) => parseJson(String(line)) as Resolved | { error: string });
  const died = child.startError().then(({ message }) => ({ error: message }));
  const answer = await within(RESOLVE_MS, Promise.race([answered, died]), undefined);
  lines.close();
  keepSpareHost(child);
  if (!answer || "error" in answer)
    throw new UsageError(answer?.error ?? "Playwright MCP's settings could not be read");
  return answer;
}

// Loading Playwright MCP is most of a start. So its process is begun early, reads the settings, and then waits to serve.
import type { Socket } from "node:net";
import { homedir } from "node:os";
import { join } from "node:path";
import { messageOf, UsageError } from "../../common/errors.ts";
import { inPackage } from "../../common/package-path.ts";
import { removeFolder } from "../../common/temp-folders.ts";
import { deferred, ignore, within } from "../../common/promise-helpers.ts";
import { FileRules } from "../../protocol/file-rules.ts";
import { ServerProcess } from "../backend/server-process.ts";
import type { FromHost, HostMethods, ToHost } from "./host-messages.ts";
import type { Resolved } from "./resolve-settings.ts";

type Answer = { answer?: unknown; error?: string };

/** Playwright puts sockets under TMPDIR, and a socket's path may have about 100 bytes. */
const MAX_TMPDIR_LENGTH = 40;
/** For an answer from a process that may still be loading. */
export const LOADING_MS = 120_000;

function environment(scratch: string): Record<string, string> {
  const installs = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "ms-playwright");
  return {
    XDG_CACHE_HOME: join(scratch, "cache"),
    // Playwright's ffmpeg is still where the user installed it.
    ...(process.platform === "linux" && { PLAYWRIGHT_BROWSERS_PATH: process.env.PLAYWRIGHT_BROWSERS_PATH || installs }),
    ...(scratch.length <= MAX_TMPDIR_LENGTH && { TMPDIR: scratch }),
  };
}

/** The process of `host.ts`. Tokens and secrets reach it by its channel, since anyone can read a command line. */
export class HostProcess extends ServerProcess {
  /** A question enters when it is asked, and leaves with its answer, its time or the process. */
  readonly #settlersByQuestion = new Map<number, (answer: Answer) => void>();
  #questions = 0;
  /** Until the process has served a call it has seen no page, so its stderr may be quoted. */
  #hasServed = false;
  #death: Answer | undefined;

  constructor(hidden: readonly string[]) {
    const command = [process.execPath, inPackage("dist/drivers/playwright/host.js")];
    super(command, { files: new FileRules({}), hidden, hasChannel: true }, environment);
    this.process.stdout.resume();
    this.process.on("message", (received: FromHost) => {
      if ("question" in received) this.#settlersByQuestion.get(received.question)?.(received);
    });
    void this.startError().then(({ message }) => {
      this.#death = { error: this.#hasServed ? "the MCP server died" : message };
      for (const settle of this.#settlersByQuestion.values()) settle(this.#death);
    });
  }

  tell(message: ToHost): void {
    this.process.send(message, ignore);
  }

  async ask<M extends keyof HostMethods>(
    ms: number,
    method: M,
    ...args: Parameters<HostMethods[M]>
  ): Promise<Awaited<ReturnType<HostMethods[M]>>> {
    const question = ++this.#questions;
    const { promise, resolve } = deferred<Answer>();
    this.#settlersByQuestion.set(question, resolve);
    this.#hasServed ||= method === "prepare";
    this.tell({ question, method, args });
    const late: Answer = { error: "the MCP server did not answer in time" };
    const { answer, error } = this.#death ?? (await within(ms, promise, late));
    this.#settlersByQuestion.delete(question);
    if (error !== undefined) throw new Error(error);
    return answer as Awaited<ReturnType<HostMethods[M]>>;
  }

  setHeld(how: "ref" | "unref"): void {
    const { stdin, stdout, stderr, channel } = this.process;
    for (const handle of [this.process, stdin, stdout, stderr, channel]) (handle as Socket | null)?.[how]();
  }
}

/** A process that nobody is using yet. It does not keep ours alive. */
let spare: HostProcess | undefined;

function dropSpare(): void {
  spare?.process.kill("SIGKILL");
  if (spare) removeFolder(spare.scratch);
  spare = undefined;
  process.off("exit", dropSpare);
}

export function keepSpareHost(child = new HostProcess([])): void {
  dropSpare();
  spare = child;
  child.setHeld("unref");
  process.once("exit", dropSpare);
}

/** The spare, unless it has died or was given one of the `hidden` values in its environment. */
export function takeHost(hidden: readonly string[]): HostProcess {
  const child = spare;
  if (!child?.isAlive || child.inheritsAny(hidden)) {
    dropSpare();
    return new HostProcess(hidden);
  }
  spare = undefined;
  child.setHeld("ref");
  return child;
}

/** Has Playwright MCP's own code merge its flags, variables and config file. Gives `undefined` when there are none. */
export async function resolveInHost(args: readonly string[]): Promise<Resolved | undefined> {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith("PLAYWRIGHT_MCP_")));
  if (args.length === 0 && Object.keys(env).length === 0) return undefined;
  const child = takeHost([]);
  try {
    return await child.ask(LOADING_MS, "resolve", args, env, process.cwd());
  } catch (error) {
    throw new UsageError(messageOf(error).replace(/^error: /, ""));
  } finally {
    keepSpareHost(child);
  }
}

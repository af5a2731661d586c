import type { ChildProcessWithoutNullStreams, StdioOptions } from "node:child_process";
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { ChildGroup } from "../../common/child-process-group.ts";
import { makeScratch } from "../../common/temp-folders.ts";
import type { FileRules } from "../../protocol/file-rules.ts";
import { WorkspaceFolders, type WorkspaceOptions } from "./workspace-folders.ts";

export interface ServerProcessOptions {
  files: FileRules;
  /** Values that must not be in the child's environment. */
  hidden: readonly string[];
}

const GRACE_MS = 500;

/** The child works elsewhere, so a path that the user gave from here has to be made absolute. */
export function anchorPaths(args: readonly string[]): string[] {
  return args.map((arg) => {
    const [, flag = "", value = arg] = /^(--[\w-]+=)(.*)$/s.exec(arg) ?? [];
    return /^[^-@].*[./\\]|^\./.test(value) && existsSync(value) ? flag + resolve(value) : arg;
  });
}

/** An MCP server's process, and the private folder that goes when it does. */
export class ServerProcess {
  readonly process: ChildProcessWithoutNullStreams;
  readonly workspace: WorkspaceFolders;
  /** Says how it ended. */
  readonly exited: Promise<string>;
  readonly scratch = makeScratch();
  readonly #files: FileRules;
  readonly #group: ChildGroup;

  constructor(
    [program = "", ...args]: readonly string[],
    options: ServerProcessOptions & { hasChannel?: boolean },
    env: (scratch: string) => Record<string, string> = () => ({}),
  ) {
    this.#files = options.files;
    this.workspace = this.newWorkspace({ isForAnyServer: true });
    const { hidden } = options;
    const { scratch } = this;
    const stdio: StdioOptions = options.hasChannel ? ["pipe", "pipe", "pipe", "ipc"] : "pipe";
    this.#group = new ChildGroup(program, args, {
      scratch,
      hidden,
      stdio,
      env: env(scratch),
      cwd: this.workspace.path,
    });
    this.process = this.#group.process as ChildProcessWithoutNullStreams;
    this.process.stdin.on("error", () => {});
    this.exited = this.#group.exited.then(({ error, signal, code }) =>
      error ? `${program}: ${error}` : (signal ?? `exit code ${code}`),
    );
  }

  get stderr(): string {
    return this.#group.stderr;
  }

  get isAlive(): boolean {
    return this.process.exitCode === null && this.process.signalCode === null;
  }

  inheritsAny(values: readonly string[]): boolean {
    return Object.values(this.#group.inherited).some((value = "") => values.includes(value));
  }

  newWorkspace(options: WorkspaceOptions, files = this.#files): WorkspaceFolders {
    return new WorkspaceFolders(this.scratch, files, options);
  }

  /** Only for a child that died before its first call. It has seen no secret, so its stderr is safe to quote. */
  async startError(): Promise<Error> {
    const how = await this.exited;
    const lines = this.stderr.trim().split("\n");
    const detail = lines.find((line) => /error/i.test(line)) ?? lines.at(-1);
    return new Error(`the MCP server did not start (${how})${detail ? `: ${detail.trim().slice(0, 300)}` : ""}`);
  }

  async stop(graceMs = GRACE_MS): Promise<void> {
    this.process.stdin.end();
    this.#group.killAfter(graceMs);
    await this.exited;
  }
}

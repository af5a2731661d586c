import { constants, existsSync, mkdtempSync, statSync } from "node:fs";
import { cp, mkdtemp } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { codeOf } from "../../common/errors.ts";
import { isList, isObject, type JsonObject, type Loose, mapStrings, stringsIn } from "../../common/json.ts";
import { isWritable, removeFolder } from "../../common/temp-folders.ts";
import { type FileRules, isInside, realPath } from "../../protocol/file-rules.ts";
import { factsOf, TOOLS } from "../../protocol/known-tools.ts";
import { type Agent, rootsOf } from "./agent-capabilities.ts";
import { Refusal } from "./backend-interface.ts";

/** Where one session of Playwright MCP reads and writes. */
export interface Folders {
  /** Private, and deleted with the session. */
  scratch: string;
  /** What a `filename` argument is relative to. */
  root: string;
  /** For the files that the server names itself, such as a screenshot. */
  output: string;
  console: string;
  downloads: string;
}

export type WorkspaceOptions = Loose<{
  outputDir?: string;
  /** The server writes files that the user wants afterwards. */
  keepsOutput?: boolean;
  omitsImages?: boolean;
  /** An upload may come from outside the client's roots. */
  uploadsAnything?: boolean;
  ignoresRoots?: boolean;
  /** The server is not the pinned one. It may read from its own folder alone, and its tools may be unknown to us. */
  isForAnyServer?: boolean;
}>;

const PATH_KEY = /(file|dir)_?(path|name)s?$/i;
/** The arguments by which a tool that we do not know may name a file, and those by which one that uploads does. */
const FILE_KEY = /path|file/i;
const UPLOAD_KEY = /(paths?|^files?)$/i;
/** Playwright MCP's own name for its folder, and the form of the names that it gives files. */
const OUTPUT_FOLDER = ".playwright-mcp";
const GENERATED_NAME = /^[\w-]+-\d{4}-\d\d-\d\dT[\d-]+Z(-\d+)?\.\w+$/;

function isFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile();
}

function hasString(value: unknown, test: (text: string, key: string) => boolean, key = ""): boolean {
  if (typeof value === "string") return test(value, key);
  if (isList(value)) return value.some((item) => hasString(item, test, key));
  return isObject(value) && Object.entries(value).some(([name, child]) => hasString(child, test, name));
}

/** The folders that the wrapped server works in for one caller, and the paths that its tools may be given. */
export class WorkspaceFolders {
  /** The private folder. */
  readonly path: string;
  readonly options: WorkspaceOptions;
  readonly #files: FileRules;
  #root: string;
  #output: string;
  #downloads: string;

  constructor(scratch: string, files: FileRules, options: WorkspaceOptions) {
    this.path = mkdtempSync(join(scratch, "work-"));
    this.options = options;
    this.#files = files;
    this.#root = this.path;
    this.#output = this.path;
    this.#downloads = this.path;
  }

  remove(): void {
    removeFolder(this.path);
  }

  /** An agent on this machine works in its own root. One from elsewhere could claim any folder, so it writes in private. */
  async settle(agent: Agent): Promise<Folders> {
    const { filesDir } = this.#files;
    const { outputDir, keepsOutput } = this.options;
    const home = filesDir ?? (await this.#rootsOf(agent))[0] ?? resolve();
    const isUsable = isWritable(home) && resolve(home, "..") !== home && !this.#files.refuseDownload(home);
    const kept = outputDir ?? join(isUsable ? home : tmpdir(), OUTPUT_FOLDER);
    this.#root = agent.isLocal && isUsable ? home : this.path;
    this.#output = outputDir !== undefined || keepsOutput || this.#root === home ? kept : this.path;
    const downloads = (this.#downloads = outputDir ?? filesDir ?? kept);
    return { scratch: this.path, root: this.#root, output: this.#output, console: outputDir ?? this.path, downloads };
  }

  /** The arguments to give the server. Throws a `Refusal` for a path that the agent may not reach. */
  async prepare(tool: string, args: JsonObject, agent: Agent): Promise<JsonObject> {
    // Playwright MCP would take this argument as the folder that paths are relative to.
    if (isObject(args._meta) && "cwd" in args._meta) throw new Refusal("_meta.cwd is not accepted as an argument");
    for (const [key, value] of Object.entries(args)) {
      if (PATH_KEY.test(key)) for (const path of stringsIn(value)) this.#check(resolve(this.#root, path));
    }
    if (factsOf(tool).uploads && isList(args.paths)) {
      // Playwright MCP reads uploads itself, out of the relay's sight.
      const locate = await this.#locator(agent);
      const upload = async (path: unknown): Promise<unknown> =>
        typeof path === "string" ? this.#readable(locate(path)) : path;
      return { ...args, paths: await Promise.all(args.paths.map(upload)) };
    }
    const uploads = /upload/i.test(tool);
    if (!this.options.isForAnyServer || (TOOLS.has(tool) && !uploads)) return args;
    // Any tool that we do not know may give the page a file that it is told of.
    const isUpload = (text: string, key: string): boolean =>
      (uploads && UPLOAD_KEY.test(key)) || (FILE_KEY.test(key) && isFile(resolve(this.#root, text)));
    if (!hasString(args, isUpload)) return args;
    const locate = await this.#locator(agent);
    return mapStrings(args, (text, key) => (isUpload(text, key) ? locate(text) : text));
  }

  /** The file that a result links to. A page can make a result hold any text, so it must be one that the server wrote. */
  follow(link: string): { path: string; isPrivate: boolean } | undefined {
    if (link.includes("\0")) return undefined;
    const path = realPath(resolve(this.#root, link));
    if (isInside(path, this.path)) return { path, isPrivate: true };
    const isGenerated = isInside(path, realPath(this.#output)) && GENERATED_NAME.test(basename(path));
    return isGenerated ? { path, isPrivate: false } : undefined;
  }

  #check(path: string, roots?: string[]): void {
    const refusal = isInside(realPath(path), this.path) ? undefined : this.#files.refuseUpload(path, roots);
    if (refusal) throw new Refusal(refusal);
  }

  async #rootsOf(agent: Agent): Promise<string[]> {
    const named = this.options.ignoresRoots ? [] : await rootsOf(agent);
    if (named.length > 0 || !agent.isLocal) return named;
    // The folder that it started us in stands in for its root, but desktop clients start us in the home folder or above.
    return isInside(realPath(homedir()), realPath(resolve())) ? [] : [resolve()];
  }

  /** Gives a function that finds an upload by the agent's path, and throws a `Refusal` for one out of its reach. */
  async #locator(agent: Agent): Promise<(given: string) => string> {
    const { filesDir, uploadsDir } = this.#files;
    const roots = filesDir === undefined ? await this.#rootsOf(agent) : [filesDir];
    const allowed = this.options.uploadsAnything ? undefined : [...roots, this.#output, this.#downloads];
    return (given) => {
      const holds = (folder: string): boolean =>
        isInside(resolve(folder, given), folder) && existsSync(resolve(folder, given));
      const source = resolve([this.path, uploadsDir ?? []].flat().find(holds) ?? roots[0] ?? "", given);
      this.#check(source, allowed);
      return source;
    };
  }

  async #readable(source: string): Promise<string> {
    if (!this.options.isForAnyServer || isInside(source, this.path)) return source;
    const copy = join(await mkdtemp(join(this.path, "upload-")), basename(source));
    try {
      await cp(source, copy, { recursive: true, dereference: true, mode: constants.COPYFILE_FICLONE });
    } catch (error) {
      throw new Error(`cannot read the file to upload: ${codeOf(error)}`);
    }
    return copy;
  }
}

import { constants, existsSync, mkdtempSync } from "node:fs";
import { cp, mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { codeOf } from "../../common/errors.ts";
import { isList, isObject, type JsonObject, type Loose, stringsIn } from "../../common/json.ts";
import { isWritable, removeFolder } from "../../common/scratch.ts";
import { type FileRules, isInside, realPath } from "../../protocol/file-rules.ts";
import { factsOf } from "../../protocol/tools.ts";
import { Refusal } from "./backend.ts";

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
  /** An upload must come from the client's root or from the server's own folders. */
  confinesUploads?: boolean;
  /** The server reads from its own folder alone. */
  copiesUploads?: boolean;
}>;

const PATH_KEY = /(file|dir)_?(path|name)s?$/i;
/** Playwright MCP's own name for its folder, and the form of the names that it gives files. */
const OUTPUT_FOLDER = ".playwright-mcp";
const GENERATED_NAME = /^[\w-]+-\d{4}-\d\d-\d\dT[\d-]+Z(-\d+)?\.\w+$/;

/** The folders that the wrapped server works in for one caller, and the paths that its tools may be given. */
export class Workspace {
  /** The private folder. */
  readonly path: string;
  readonly options: WorkspaceOptions;
  readonly #files: FileRules;
  /** What an upload's path is relative to. */
  #home: string;
  #root: string;
  #output: string;

  constructor(scratch: string, files: FileRules, options: WorkspaceOptions) {
    this.path = mkdtempSync(join(scratch, "work-"));
    this.options = options;
    this.#files = files;
    this.#home = files.filesDir ?? resolve();
    this.#root = this.path;
    this.#output = this.path;
  }

  remove(): void {
    removeFolder(this.path);
  }

  /** An agent on this machine works in its own root. One from elsewhere could claim any folder, so it writes in private. */
  settle(clientRoot: string | undefined, isLocal: boolean): Folders {
    const { filesDir } = this.#files;
    const { outputDir, keepsOutput } = this.options;
    const home = filesDir ?? (clientRoot !== undefined && existsSync(clientRoot) ? clientRoot : this.#home);
    const isUsable = isWritable(home) && resolve(home, "..") !== home && !this.#files.refuseDownload(home);
    const kept = outputDir ?? join(isUsable ? home : tmpdir(), OUTPUT_FOLDER);
    this.#home = home;
    this.#root = isLocal && isUsable ? home : this.path;
    this.#output = outputDir !== undefined || keepsOutput || this.#root === home ? kept : this.path;
    const downloads = outputDir ?? filesDir ?? kept;
    return { scratch: this.path, root: this.#root, output: this.#output, console: outputDir ?? this.path, downloads };
  }

  /** The arguments to give the server. Throws a `Refusal` for a path that the agent may not reach. */
  async prepare(tool: string, args: JsonObject): Promise<JsonObject> {
    // Playwright MCP would take this argument as the folder that paths are relative to.
    if (isObject(args._meta) && "cwd" in args._meta) throw new Refusal("_meta.cwd is not accepted as an argument");
    for (const [key, value] of Object.entries(args)) {
      if (PATH_KEY.test(key)) for (const path of stringsIn(value)) this.#check(resolve(this.#root, path));
    }
    if (!factsOf(tool).uploads || !isList(args.paths)) return args;
    // Playwright MCP reads uploads itself, out of the relay's sight.
    const paths = await Promise.all(
      args.paths.map(async (path) => (typeof path === "string" ? this.#upload(path) : path)),
    );
    return { ...args, paths };
  }

  /** The file that a result links to. A page can make a result hold any text, so it must be one that the server wrote. */
  follow(link: string): { path: string; isPrivate: boolean } | undefined {
    if (link.includes("\0")) return undefined;
    const path = realPath(resolve(this.#root, link));
    if (isInside(path, this.path)) return { path, isPrivate: true };
    const isGenerated = isInside(path, realPath(this.#output)) && GENERATED_NAME.test(basename(path));
    return isGenerated ? { path, isPrivate: false } : undefined;
  }

  #check(path: string): void {
    const refusal = isInside(realPath(path), this.path) ? undefined : this.#files.refuseUpload(path);
    if (refusal) throw new Refusal(refusal);
  }

  async #upload(given: string): Promise<string> {
    const own = realPath(resolve(this.path, given));
    if (isInside(own, this.path) && existsSync(own)) return own;
    const { uploadsDir } = this.#files;
    const seeded =
      uploadsDir && isInside(resolve(uploadsDir, given), uploadsDir) && existsSync(resolve(uploadsDir, given));
    const home = seeded ? uploadsDir : this.#home;
    const source = resolve(home, given);
    this.#check(source);
    const isNear = [home, this.#output].some((folder) => isInside(realPath(source), realPath(folder)));
    if (this.options.confinesUploads && !isNear)
      throw new Refusal("the path is outside the workspace, and allowUnrestrictedFileAccess is false");
    if (!this.options.copiesUploads) return source;
    const copy = join(await mkdtemp(join(this.path, "upload-")), basename(source));
    try {
      await cp(source, copy, { recursive: true, dereference: true, mode: constants.COPYFILE_FICLONE });
    } catch (error) {
      throw new Error(`cannot read the file to upload: ${codeOf(error)}`);
    }
    return copy;
  }
}

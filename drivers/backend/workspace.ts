import { constants, existsSync, mkdtempSync } from "node:fs";
import { cp, mkdtemp, readFile, rm, stat } from "node:fs/promises";
import { basename, extname, join, resolve } from "node:path";
import type { CallToolResult } from "@modelcontextprotocol/client";
import { codeOf } from "../../common/errors.ts";
import { isList, type JsonObject, stringsIn } from "../../common/json.ts";
import { removeFolder } from "../../common/scratch.ts";
import { type FileRules, isInside, realPath } from "../../protocol/file-rules.ts";
import { factsOf } from "../../protocol/tools.ts";
import { Refusal } from "./backend.ts";

type Content = CallToolResult["content"][number];

const MAX_INLINE_BYTES = 16 * 1024 * 1024;
const MAX_CONSOLE_LINES = 20;
const PATH_KEY = /(file|dir)_?(path|name)s?$/i;

const MEDIA_TYPES: Record<string, string> = {
  ".png": "image/png",
  ".jpg": "image/jpeg",
  ".jpeg": "image/jpeg",
  ".webp": "image/webp",
  ".pdf": "application/pdf",
  ".webm": "video/webm",
};

/**
 * A private folder that the wrapped server works in. The agent may be in another container, so files go in and out
 * through here: uploads are checked and copied in, and the files that a result links to are put into the result.
 */
export class Workspace {
  readonly path: string;
  readonly #files: FileRules;

  constructor(scratch: string, files: FileRules) {
    this.path = mkdtempSync(join(scratch, "work-"));
    this.#files = files;
  }

  remove(): void {
    removeFolder(this.path);
  }

  /** The arguments to give the server. Throws a `Refusal` for a path that the agent may not reach. */
  async prepare(tool: string, args: JsonObject): Promise<JsonObject> {
    for (const [key, value] of Object.entries(args)) {
      if (PATH_KEY.test(key)) for (const path of stringsIn(value)) this.#check(resolve(this.path, path));
    }
    if (!factsOf(tool).uploads || !isList(args.paths)) return args;
    // Playwright MCP reads uploads itself, out of the relay's sight, and from its workspace alone.
    return {
      ...args,
      paths: await Promise.all(args.paths.map(async (path) => (typeof path === "string" ? this.#stage(path) : path))),
    };
  }

  async inline(result: CallToolResult): Promise<CallToolResult> {
    const attachments: Content[] = [];
    const content: Content[] = [];
    const hasImage = result.content.some(({ type }) => type === "image");
    for (const part of result.content) {
      if (part.type !== "text") {
        content.push(part);
        continue;
      }
      const lines = part.text.split("\n");
      for (const [index, line] of lines.entries()) {
        if (/^- (\[|New console)/.test(line)) lines[index] = (await this.#expand(line, attachments)) ?? line;
      }
      content.push({ ...part, text: lines.join("\n") });
    }
    return { ...result, content: [...content, ...attachments.filter(({ type }) => type !== "image" || !hasImage)] };
  }

  #check(path: string): void {
    const refusal = isInside(realPath(path), this.path) ? undefined : this.#files.refuseUpload(path);
    if (refusal) throw new Refusal(refusal);
  }

  async #stage(given: string): Promise<string> {
    const saved = this.#own(given);
    if (saved && existsSync(saved)) return saved;
    const source = resolve(this.#files.filesDir ?? ".", given);
    this.#check(source);
    const copy = join(await mkdtemp(join(this.path, "upload-")), basename(source));
    try {
      await cp(source, copy, { recursive: true, dereference: true, mode: constants.COPYFILE_FICLONE });
    } catch (error) {
      throw new Error(`cannot read the file to upload: ${codeOf(error)}`);
    }
    return copy;
  }

  /** A page can make a result hold any text, so a link is followed no further than the workspace. */
  #own(link: string): string | undefined {
    const path = realPath(resolve(this.path, link));
    return isInside(path, this.path) ? path : undefined;
  }

  async #read(link: string): Promise<Buffer | undefined> {
    const path = link.includes("\0") ? undefined : this.#own(link);
    const info = path === undefined ? undefined : await stat(path).catch(() => undefined);
    return path !== undefined && info?.isFile() && info.size <= MAX_INLINE_BYTES ? readFile(path) : undefined;
  }

  async #expand(line: string, attachments: Content[]): Promise<string | undefined> {
    const [, title, link] = /^- \[([^\]]+)\]\((.+)\)$/.exec(line) ?? [];
    if (title && link) return this.#file(title, link, attachments);
    const [, log, from, to = from] = /^- New console entries: (.+)#L(\d+)(?:-L(\d+))?$/.exec(line) ?? [];
    return log ? this.#console(log, Number(from), Number(to)) : undefined;
  }

  async #file(title: string, link: string, attachments: Content[]): Promise<string | undefined> {
    const bytes = await this.#read(link);
    if (!bytes) return undefined;
    if (title === "Snapshot") {
      // The snapshot file is deleted, because it shows the values of password fields.
      await rm(resolve(this.path, link), { force: true });
      return `\`\`\`yaml\n${bytes.toString()}\n\`\`\``;
    }
    const mimeType =
      MEDIA_TYPES[extname(link).toLowerCase()] ?? (bytes.includes(0) ? "application/octet-stream" : undefined);
    if (!mimeType) return `- ${title} (${basename(link)}):\n\`\`\`\n${bytes.toString()}\n\`\`\``;
    const data = bytes.toString("base64");
    const uri = `attachment:${encodeURIComponent(basename(link))}`;
    attachments.push(
      mimeType.startsWith("image/")
        ? { type: "image", data, mimeType }
        : { type: "resource", resource: { uri, mimeType, blob: data } },
    );
    return `- ${title} (attached)`;
  }

  async #console(log: string, from: number, to: number): Promise<string> {
    const entries =
      (await this.#read(log))
        ?.toString()
        .split("\n")
        .slice(from - 1, to) ?? [];
    const shown = entries.slice(0, MAX_CONSOLE_LINES).map((entry) => `  ${entry.slice(0, 500)}`);
    const hasMore = shown.length < to - from + 1;
    return ["- New console entries:", ...shown, ...(hasMore ? ["  (more: call browser_console_messages)"] : [])].join(
      "\n",
    );
  }
}

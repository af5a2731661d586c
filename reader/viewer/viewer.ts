import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { basename, resolve } from "node:path";
import type { Line } from "../../protocol/lines.ts";
import { entries, type ReadOptions, readUnwritten } from "../log/entries.ts";
import { Stretch } from "../log/episodes.ts";
import type { CallLine } from "../log/model.ts";
import { PictureFolder } from "../log/pictures.ts";
import type { Damage } from "../log/parse.ts";
import { type LogSource, openSource } from "../log/source.ts";
import { tail } from "../log/tail.ts";
import { UPDATE_CLASS, type Update } from "./update.ts";

const MAX_DAMAGE = 10_000;

/** The page has no use for the chain, which is a fifth of the bytes. */
const unchained = (lines: Line[]): Line[] => lines.map(({ prev: _prev, ...line }) => line);

/** The built page, with a policy that lets its own script run and nothing be fetched from elsewhere. */
function pageHtml(isServed: boolean): string {
  const html = readFileSync(new URL("page/index.html", import.meta.url), "utf8");
  const script = /<script[^>]*>(.*?)<\/script>/s.exec(html)?.[1] ?? "";
  const self = isServed ? " 'self'" : "";
  const policy = `default-src 'none'; script-src 'sha256-${hash("sha256", script, "base64")}'; style-src 'unsafe-inline'; img-src data:${self}; connect-src${self || " 'none'"}; base-uri 'none'; form-action 'none'`;
  return html.replace("<!-- policy -->", `<meta http-equiv="Content-Security-Policy" content="${policy}">`);
}

/** No `<` is left, so nothing in it can end the element. */
function embedded(update: Update): string {
  return `<script type="application/json" class="${UPDATE_CLASS}">${JSON.stringify(update).replaceAll("<", "\\u003c")}</script>\n`;
}

/** One log, as the viewer's page needs it. Whoever serves it or writes the report supplies the I/O. */
export class Viewer {
  readonly #open: () => Promise<LogSource>;
  readonly #name: string;
  readonly #folder: string | undefined;

  private constructor(path: string, source: LogSource) {
    // A file is opened afresh for each page, since it may have grown.
    this.#open = async () => (source.file === undefined ? source : openSource(path, source));
    this.#name = path === "-" ? source.name : basename(source.folder === undefined ? path : resolve(source.folder));
    this.#folder = source.folder;
  }

  /** Throws if the file is not a log. */
  static async open(path: string, options: ReadOptions = {}): Promise<Viewer> {
    const source = await openSource(path, options);
    if (!readUnwritten(source.folder).isLive) for await (const lines of entries(source)) if (lines.length > 0) break;
    return new Viewer(path, source);
  }

  /** The page for a server, which asks for `updates` and `frames/FILE` beside it. */
  page(): string {
    return pageHtml(true);
  }

  async picture(file: string): Promise<Buffer | undefined> {
    return this.#pictures()?.picture(file);
  }

  /** The log so far, and then what it gains, until the run ends. */
  async *updates(signal: AbortSignal): AsyncGenerator<Update> {
    const folder = this.#pictures();
    const damage: number[] = [];
    const onDamage = ({ line }: Damage): void => {
      if (damage.length < MAX_DAMAGE) damage.push(line);
    };
    let told = "";
    yield { name: this.#name };
    for await (const { lines, now } of tail(await this.#open(), { onDamage, signal })) {
      if (lines.length + damage.length > 0) yield { lines: unchained(lines), damage: damage.splice(0) };
      if (!now) continue;
      const frames = (await folder?.frames()) ?? [];
      const state = now.isLive ? "live" : "still";
      const news = `${state} ${now.running.map((line) => [line.seq, (line as CallLine).ops?.length, line.action?.ok]).join()}`;
      if (news !== told || frames.length > 0) yield { frames, running: now.running, state };
      told = news;
    }
    yield { frames: (await folder?.frames()) ?? [], running: [], state: "still" };
  }

  /** One HTML file with the log and its pictures in it, a piece at a time. */
  async *report({ onDamage }: ReadOptions = {}): AsyncGenerator<string> {
    const [head, foot] = pageHtml(false).split("<!-- updates -->");
    const source = await this.#open();
    const folder = this.#pictures();
    const damage: number[] = [];
    const note = (found: Damage): void => {
      if (damage.length < MAX_DAMAGE) damage.push(found.line);
      onDamage?.(found);
    };
    yield head ?? "";
    const stretch = new Stretch();
    for await (const lines of entries(source, { onDamage: note })) {
      for (const line of lines) stretch.add(line);
      yield embedded({ lines: unchained(lines) });
    }
    const frames = ((await folder?.frames()) ?? []).filter(({ entry }) => stretch.hasEntry(entry));
    for (const file of new Set(frames.flatMap(({ file }) => file ?? []))) {
      const picture = await folder?.picture(file);
      if (picture) yield embedded({ pictures: { [file]: `data:image/jpeg;base64,${picture.toString("base64")}` } });
    }
    yield embedded({ name: this.#name, damage, frames, state: "still" }) + (foot ?? "");
  }

  #pictures(): PictureFolder | undefined {
    return this.#folder === undefined ? undefined : new PictureFolder(this.#folder);
  }
}

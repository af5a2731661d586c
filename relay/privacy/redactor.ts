import { stripVTControlCharacters } from "node:util";
import { isList, isObject, type JsonObject } from "../../common/json.ts";
import { cutEnd, shortenError } from "../../protocol/call-log.ts";
import type { Header, RequestLine } from "../../protocol/network.ts";
import type { OpResponse } from "../../protocol/ops.ts";
import { redactResponse } from "./bodies.ts";
import { findHeaderCredentials, redactValue } from "./http.ts";
import { redactRequest, scrubWith } from "./requests.ts";
import { findUrlCredentials, redactUrl, redactUrlsIn } from "../../protocol/redact/url.ts";
import type { SecretStore } from "./store.ts";
import type { Body } from "../log/journal.ts";

const KiB = 1024;
const MAX_ERROR = 300;
const MAX_DEPTH = 32;
const MAX_KEY = 256;
/** Read this far past a cut, so that a secret across it is seen whole. */
const SLACK = 32 * KiB;

interface Bounds {
  /** Characters in one string. */
  string: number;
  /** Characters in the whole field. */
  total: number;
}

const ORDINARY: Bounds = { string: 2048, total: 32 * KiB };
const EVIDENCE: Bounds = { string: 64 * KiB, total: 256 * KiB };

/**
 * The fields of a line that go on record as they are: ids, names and words of tabtrail's own. Scrubbing these would
 * let an agent hide a tool or a role by typing its name as a password. Any other field is scrubbed, listed or not.
 */
const ACTION_FIELDS =
  "via who tool call user method op tab for reason guard rule decision traceparent secret_fields withheld";
const VERBATIM_BY_KIND = new Map(
  Object.entries({
    action: ACTION_FIELDS,
    outcome: ACTION_FIELDS,
    tab: "event id opener by via who for link during",
    start: "tabtrail chromium environment labels warning",
    browser: "event signal",
    gap: "reason lost error",
    stop: "signal files",
  }).map(([kind, fields]) => [kind, new Set(fields.split(" "))]),
);

export const isVerbatimInAction = (field: string): boolean => VERBATIM_BY_KIND.get("action")?.has(field) === true;

/** For the fields that may be larger or smaller than ordinary. */
const BOUNDS_BY_FIELD = new Map<string, Bounds>([
  ["meta", { string: 2048, total: 8 * KiB }],
  ["args", EVIDENCE],
  ["result", EVIDENCE],
]);

/** Within a command's parameters these are Chromium's own words. */
const isIdKey = (key: string): boolean => key === "type" || /Ids?$/.test(key);

/** Never between the halves of a surrogate pair, which strict JSON readers refuse. */
function prefix(text: string, length: number): string {
  const last = text.charCodeAt(length - 1);
  return text.slice(0, last >= 0xd800 && last < 0xdc00 ? length - 1 : length);
}

/**
 * The one step that every line, request, picture and message passes on its way out. It scrubs known secrets, redacts
 * credentials in URLs, and then cuts what is too long. A new field is covered unless `VERBATIM_BY_KIND` lists it.
 */
export class Redactor {
  readonly #secrets: SecretStore;
  #scrubbed = false;
  #budget = 0;
  /** Nearly every line carries the same URL as the one before. */
  #lastUrl = { url: "", version: -1, redacted: undefined as unknown, scrubbed: false };

  constructor(secrets: SecretStore) {
    this.#secrets = secrets;
  }

  line(body: Body): object {
    const kind = body.action ? "action" : (Object.keys(body)[0] ?? "");
    const result: JsonObject = { ...(body as Record<string, JsonObject>)[kind] };
    this.#scrubbed = false;
    const verbatim = VERBATIM_BY_KIND.get(kind);
    for (const field in result) {
      const value = result[field];
      if ((typeof value !== "string" && typeof value !== "object") || verbatim?.has(field)) continue;
      if (field === "error" && typeof value === "string")
        result.error = shortenError(this.#message(value, MAX_ERROR), MAX_ERROR);
      else if (field === "url" && typeof value === "string") result.url = this.#url(value);
      else if (field === "result" && typeof value === "string")
        result.result = this.#field(this.#withoutColour(value), field, EVIDENCE);
      else result[field] = this.#field(value, field, BOUNDS_BY_FIELD.get(field) ?? ORDINARY);
    }
    this.#noteLogged(result.result);
    if (this.#scrubbed) result.scrubbed = true;
    return body.action ? { action: result } : { [kind]: result };
  }

  /** It cuts nothing, so it can be done again. `sentAt` is for a request whose values a script or a form made up. */
  request(request: RequestLine, sentAt?: number): RequestLine {
    return redactRequest(request, this.#secrets, sentAt);
  }

  response(text: string, mimeType: string): string {
    return redactResponse(text, mimeType, this.#secrets, scrubWith(this.#secrets));
  }

  /** One value that a page gave to its console. It may be JSON. */
  value(text: string): string {
    return redactValue(text.slice(0, SLACK), "", scrubWith(this.#secrets));
  }

  /** Learns the cookies and tokens in headers as they are reported, which may be long before their line is written. */
  noteHeaders(headers: Header[]): void {
    findHeaderCredentials(headers, this.#secrets.learnCredential);
  }

  /** Changes whenever the same text might be redacted differently. */
  get version(): number {
    return this.#secrets.version;
  }

  /** For the text of a page, since a picture cannot be scrubbed. */
  findsSecretIn(text: string): boolean {
    return this.#secrets.scrub(text) !== text;
  }

  /** For text that goes elsewhere than the log. */
  text(text: string, limit = ORDINARY.string): string {
    return cutEnd(this.#message(text, limit), limit);
  }

  /** For a call that is shown to a person. `scrubbed` says that it held a known secret. */
  preview(urls: string[], meta: JsonObject, args: JsonObject): OpResponse<"calls/preview"> & { scrubbed: boolean } {
    const evidence = (fields: JsonObject): JsonObject => this.#field(fields, "args", EVIDENCE) as JsonObject;
    this.#scrubbed = false;
    const shown = { urls: urls.map((url) => this.text(url)), meta: evidence(meta), args: evidence(args) };
    return { ...shown, scrubbed: this.#scrubbed };
  }

  #url(url: string): unknown {
    const { version } = this.#secrets;
    if (url !== this.#lastUrl.url || version !== this.#lastUrl.version) {
      const before = this.#scrubbed;
      this.#scrubbed = false;
      this.#lastUrl = { url, version, redacted: this.#field(url, "url", ORDINARY), scrubbed: this.#scrubbed };
      this.#scrubbed = before;
      this.#noteLogged(this.#lastUrl.redacted);
    }
    this.#scrubbed ||= this.#lastUrl.scrubbed;
    return this.#lastUrl.redacted;
  }

  #noteLogged(text: unknown): void {
    if (typeof text === "string") this.#secrets.guessable.noteLogged(text);
  }

  /** It may still be longer than `limit`. */
  #message(text: string, limit: number): string {
    return redactUrlsIn(this.#scrub(this.#withoutColour(text.slice(0, limit + SLACK)))).toWellFormed();
  }

  /** Colour codes may be part of a secret, so those go first. The rest may sit inside a secret's copy. */
  #withoutColour(text: string): string {
    return text.includes("\x1b") || text.includes("\x9b") ? stripVTControlCharacters(this.#scrub(text)) : text;
  }

  #scrub(text: string): string {
    const scrubbed = this.#secrets.scrub(text);
    if (scrubbed !== text) this.#scrubbed = true;
    findUrlCredentials(scrubbed, this.#secrets.learnCredential);
    return scrubbed;
  }

  #field(value: unknown, field: string, bounds: Bounds): unknown {
    this.#budget = bounds.total;
    return this.#visit(value, field, 0, bounds, field === "params" || field === "dialog");
  }

  #visit(value: unknown, key: string, depth: number, bounds: Bounds, hasIds: boolean): unknown {
    this.#budget -= key.length + 8;
    if (typeof value === "string") {
      return hasIds && isIdKey(key) && value.length <= 64 ? this.#spend(value) : this.#string(value, key, bounds);
    }
    // A tool may take a PIN as a number.
    if (typeof value === "number" && bounds === EVIDENCE && key !== "length") {
      const scrubbed = this.#secrets.isFull ? String(value) : this.#scrub(String(value));
      return scrubbed === String(value) ? value : scrubbed;
    }
    if (!isList(value) && !isObject(value)) return value;

    const names = Object.keys(value);
    const kept: JsonObject = {};
    const items: unknown[] = [];
    const isItems = isList(value);
    for (const [index, name] of names.entries()) {
      const isOver = this.#budget <= 0 || depth >= MAX_DEPTH;
      const shortName = isItems ? key : isOver ? "…" : name.slice(0, MAX_KEY).toWellFormed();
      const child = isOver
        ? { cut: "", length: names.length - index }
        : this.#visit((value as JsonObject)[name], shortName, depth + 1, bounds, hasIds);
      if (isItems) items.push(child);
      else if (shortName === "__proto__") Object.defineProperty(kept, shortName, { value: child, enumerable: true });
      else kept[shortName] = child;
      if (isOver) break;
    }
    return isItems ? items : kept;
  }

  #string(text: string, key: string, bounds: Bounds): unknown {
    const limit = Math.max(0, Math.min(bounds.string, this.#budget));
    const scrubbed = this.#scrub(text.slice(0, limit + SLACK));
    const safe = /url$/i.test(key) ? redactUrl(scrubbed) : redactUrlsIn(scrubbed);
    if (safe.length <= limit && text.length <= limit + SLACK) return this.#spend(safe);
    return { cut: this.#spend(prefix(safe, limit)), length: text.length };
  }

  #spend(text: string): string {
    this.#budget -= text.length;
    return text.toWellFormed();
  }
}

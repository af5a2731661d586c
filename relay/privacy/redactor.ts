import { stripVTControlCharacters } from "node:util";
import { isList, isObject, type JsonObject } from "../../common/json.ts";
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

/** The fields that hold free text, in any kind of line. Ids, tools, methods, roles and times are not among them. */
const BOUNDS_BY_FIELD = new Map<string, Bounds>([
  ["url", ORDINARY],
  ["origin", ORDINARY],
  ["params", ORDINARY],
  ["dialog", ORDINARY],
  ["download", ORDINARY],
  ["torn", ORDINARY],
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

/** The last step before disk: scrubs known secrets, redacts credentials in URLs, then cuts what is too long. */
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
    for (const field in result) {
      const value = result[field];
      if (value === undefined) continue;
      const bounds = BOUNDS_BY_FIELD.get(field);
      if (field === "error" && kind !== "gap") result.error = this.#message(value as string, MAX_ERROR);
      else if (field === "url" && typeof value === "string") result.url = this.#url(value);
      else if (bounds) result[field] = this.#field(value, field, bounds);
    }
    if (this.#scrubbed) result.scrubbed = true;
    return body.action ? { action: result } : { [kind]: result };
  }

  /** For text that goes elsewhere than the log. */
  text(text: string, limit = ORDINARY.string): string {
    return this.#message(text, limit);
  }

  /** For a call's arguments on their way to a person. */
  evidence(fields: JsonObject): JsonObject {
    return this.#field(fields, "args", EVIDENCE) as JsonObject;
  }

  #url(url: string): unknown {
    const { version } = this.#secrets;
    if (url !== this.#lastUrl.url || version !== this.#lastUrl.version) {
      const before = this.#scrubbed;
      this.#scrubbed = false;
      this.#lastUrl = { url, version, redacted: this.#field(url, "url", ORDINARY), scrubbed: this.#scrubbed };
      this.#scrubbed = before;
    }
    this.#scrubbed ||= this.#lastUrl.scrubbed;
    return this.#lastUrl.redacted;
  }

  #message(text: string, limit: number): string {
    // Colour codes may sit inside a secret's copy, or be part of the secret.
    const once = this.#scrub(text.slice(0, limit + SLACK));
    const plain = stripVTControlCharacters(once);
    const safe = redactUrlsIn(plain === once ? plain : this.#scrub(plain)).toWellFormed();
    return safe.length > limit ? `${prefix(safe, limit - 1)}…` : safe;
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

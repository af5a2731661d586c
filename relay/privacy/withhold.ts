import { isList, isObject, type JsonObject, mapValues, stringsIn } from "../../common/json.ts";
import { namesCredential } from "../../protocol/redact/credential-names.ts";
import { REDACTED } from "../../protocol/redact/redacted-marker.ts";
import { PLAIN_HEADER } from "./plain-headers.ts";
import type { SecretStore } from "./store.ts";

export type Treatment = "keep" | "length" | "code" | "credential" | "headers" | "namedValues" | "proxy";
/** An object that a value lies in, and the key that leads on from it. */
export type Step = { object: JsonObject; key: string };

export function lengthOf(value: unknown): { length: number } {
  return { length: (typeof value === "string" ? value : (JSON.stringify(value) ?? "")).length };
}

/** Replaces arguments and parameters by where they stand, and remembers them so that they can be scrubbed from an error. */
export class ArgumentWithholder {
  readonly taken: string[] = [];
  readonly #secrets: SecretStore | undefined;

  constructor(secrets?: SecretStore) {
    this.#secrets = secrets;
  }

  /** What gets no treatment is entered. The items of a list have no key. */
  walk(
    root: JsonObject,
    treatmentOf: (value: unknown, key: string, path: Step[]) => Treatment | undefined,
  ): JsonObject {
    const enter = (object: JsonObject, path: Step[]): JsonObject =>
      mapValues(object, (child, key) => visit(child, key, [...path, { object, key }]));
    const visit = (value: unknown, key: string, path: Step[]): unknown => {
      const treatment = value === null || typeof value === "boolean" ? "keep" : treatmentOf(value, key, path);
      // A cookie or a stored item has its name beside its value.
      const { name, key: item } = key === "value" ? (path.at(-1)?.object ?? {}) : {};
      if (treatment === "credential") return this.credential(value, name ?? item ?? key);
      if (treatment) return this[treatment](value);
      if (isList(value)) return value.map((item) => visit(item, "", path));
      return isObject(value) ? enter(value, path) : value;
    };
    return enter(root, []);
  }

  namesCredential(key: string): boolean {
    return this.#secrets?.namesCredential(key) ?? namesCredential(key);
  }

  keep(value: unknown): unknown {
    return value;
  }

  length(value: unknown): { length: number } {
    for (const text of typeof value === "number" ? [String(value)] : stringsIn(value)) this.taken.push(text);
    return lengthOf(value);
  }

  /** Code is not remembered: an error that quotes a word of it should stay readable. */
  code(value: unknown): { length: number } {
    return lengthOf(value);
  }

  credential(value: unknown, name: unknown = ""): unknown {
    for (const text of stringsIn(value)) this.#secrets?.learnCredential(text, String(name));
    if (this.#secrets?.isCredential("", String(name), "credential") === false) return value;
    this.length(value);
    return REDACTED;
  }

  /** A proxy's address needs no scheme, and may be one of a list, so it is not known for a URL. */
  proxy(address: unknown): unknown {
    if (typeof address !== "string") return this.credential(address);
    return address.replace(/^((?:\w+=)?(?:\w+:\/\/)?)(.*)@/s, (_, scheme: string, login: string) => {
      this.credential(login.slice(login.indexOf(":") + 1), "password");
      return `${scheme}${REDACTED}@`;
    });
  }

  /** Cookies or storage items: `{name, value}`, or a list of them. */
  namedValues(items: unknown): unknown {
    if (isList(items)) return items.map((item) => this.namedValues(item));
    if (!isObject(items)) return this.credential(items);
    return mapValues(items, (value, key) => (key === "value" ? this.credential(value, items.name) : value));
  }

  /** Headers as a map, as `{name, value}` pairs or as `Name: value` lines. Names stay. */
  headers(headers: unknown): unknown {
    const header = (name: unknown, value: unknown): unknown =>
      typeof name === "string" && PLAIN_HEADER.test(name) ? value : this.credential(value, name);
    if (isObject(headers)) return mapValues(headers, (value, name) => header(name, value));
    if (!isList(headers)) return this.credential(headers);
    return headers.map((item) => {
      if (isObject(item)) return { name: item.name, value: header(item.name, item.value) };
      const [, name, value] = /^([\w-]+):\s*(.*)$/s.exec(typeof item === "string" ? item : "") ?? [];
      return name ? `${name}: ${String(header(name, value))}` : this.credential(item);
    });
  }
}

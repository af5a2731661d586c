import { isList, isObject, mapValues, stringsIn } from "../../common/json.ts";
import { type OnCredential, REDACTED } from "../../protocol/redact/url.ts";

const HARMLESS_HEADERS = /^(accept(-language|-encoding)?|content-(type|length|encoding)|cache-control|user-agent)$/i;

export function lengthOf(value: unknown): { length: number } {
  return { length: (typeof value === "string" ? value : (JSON.stringify(value) ?? "")).length };
}

/** Replaces values on their way to the record, and remembers them so that they can be scrubbed from an error. */
export class Withholder {
  readonly taken: string[] = [];
  readonly #onCredential: OnCredential | undefined;

  constructor(onCredential?: OnCredential) {
    this.#onCredential = onCredential;
  }

  length(value: unknown): { length: number } {
    this.#remember(value);
    return lengthOf(value);
  }

  credential(value: unknown, name: unknown = ""): string {
    for (const text of stringsIn(value)) this.#onCredential?.(text, String(name));
    this.#remember(value);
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
      typeof name === "string" && HARMLESS_HEADERS.test(name) ? value : this.credential(value, name);
    if (isObject(headers)) return mapValues(headers, (value, name) => header(name, value));
    if (!isList(headers)) return this.credential(headers);
    return headers.map((item) => {
      if (isObject(item)) return { name: item.name, value: header(item.name, item.value) };
      const [, name, value] = /^([\w-]+):\s*(.*)$/s.exec(typeof item === "string" ? item : "") ?? [];
      return name ? `${name}: ${String(header(name, value))}` : this.credential(item);
    });
  }

  #remember(value: unknown): void {
    if (typeof value === "string") return void this.taken.push(value);
    for (const text of typeof value === "number" ? [String(value)] : stringsIn(value)) this.taken.push(text);
  }
}

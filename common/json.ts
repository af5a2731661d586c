export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function isList(value: unknown): value is unknown[] {
  return Array.isArray(value);
}

/** JSON.parse's own errors quote their input, which may be a password, so failure is just `undefined`. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text) as unknown;
  } catch {
    return undefined;
  }
}

export function mapValues(object: JsonObject, change: (value: unknown, key: string) => unknown): JsonObject {
  // A copy's keys are its own, so that assigning to `__proto__` sets no prototype.
  const copy = { ...object };
  for (const key in copy) copy[key] = change(copy[key], key);
  return copy;
}

/** Changes each string value, however deep. `key` is the nearest one above it, and stays. */
export function mapStrings<T extends JsonObject>(object: T, change: (text: string, key: string) => string): T {
  const visit = (value: unknown, key: string): unknown => {
    if (typeof value === "string") return change(value, key);
    if (isList(value)) return value.map((item) => visit(item, key));
    return isObject(value) ? mapValues(value, visit) : value;
  };
  return mapValues(object, visit) as T;
}

export function nestsDeeperThan(value: unknown, limit: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return limit === 0 || Object.values(value).some((child) => nestsDeeperThan(child, limit - 1));
}

/** Far more than any file of ours has, and far less than overflows the stack of a function that walks it. */
export const MAX_NESTING = 1000;

const [QUOTE, BACKSLASH, OPEN_BRACKET, CLOSE_BRACKET, OPEN_BRACE, CLOSE_BRACE] = [0x22, 0x5c, 0x5b, 0x5d, 0x7b, 0x7d];

/** For JSON's text, since parsing megabytes of brackets takes gigabytes. */
export function nestsTooDeep(text: Uint8Array): boolean {
  if (text.length <= 2 * MAX_NESTING) return false;
  let depth = 0;
  for (let index = 0; index < text.length && depth <= MAX_NESTING; index++) {
    const byte = text[index];
    if (byte === OPEN_BRACKET || byte === OPEN_BRACE) depth++;
    else if (byte === CLOSE_BRACKET || byte === CLOSE_BRACE) depth--;
    else if (byte === QUOTE)
      while (++index < text.length && text[index] !== QUOTE) if (text[index] === BACKSLASH) index++;
  }
  return depth > MAX_NESTING;
}

export function stringsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}

export function asString(value: unknown): string | undefined {
  return typeof value === "string" ? value : undefined;
}

/** `T` whose optional fields may also be given as `undefined`, which JSON.stringify leaves out. */
export type Loose<T> = { [K in keyof T]: undefined extends T[K] ? T[K] | undefined : T[K] };

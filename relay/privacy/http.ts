import { isList, isObject, parseJson } from "../../common/json.ts";
import type { Header } from "../../protocol/network.ts";
import {
  mayNameCredential,
  namesCredential,
  type OnCredential,
  REDACTED,
  redactUrl,
  redactUrlsIn,
} from "../../protocol/redact/url.ts";

/** Takes known secrets out of a text, or out of one whole value, however short. */
export interface Scrub {
  text: (text: string) => string;
  value: (value: string, key: string) => string;
  onCredential?: OnCredential;
}

/** An allow-list, since a client or a page can put a token under any name. */
const PLAIN_HEADER =
  /^(accept(-\w+)?|sec-(fetch|ch)-.+|sec-purpose|content-(type|length|encoding|language|range|disposition)|access-control-.+|cross-origin-.+|:(method|scheme|authority|status)|host|origin|user-agent|connection|keep-alive|cache-control|pragma|priority|range|dnt|upgrade-insecure-requests|x-requested-with|if-(un)?modified-since|date|server|vary|age|allow|expires|last-modified|transfer-encoding|retry-after|referrer-policy|strict-transport-security|x-(frame|content-type)-options|upgrade|sec-websocket-(version|extensions)|service-worker(-allowed)?)$/i;
const URL_HEADER = /^(referer|location|content-location|refresh|:path)$/i;

/** CDP joins a repeated header's values with newlines. */
export function headerList(headers: Record<string, unknown>): Header[] {
  return Object.entries(headers).flatMap(([name, joined]) =>
    String(joined)
      .split("\n")
      .map((value) => ({ name, value })),
  );
}

function mapPairs(text: string, change: (value: string, key: string) => string): string {
  const pairs = text.split("&").map((pair) => {
    const [[key = "", value = ""] = []] = new URLSearchParams(pair);
    const kept = change(value, key);
    const encoded = new URLSearchParams({ _: kept })
      .toString()
      .slice(2)
      .replaceAll(encodeURIComponent(REDACTED), REDACTED);
    return kept === value ? pair : `${pair.split("=")[0]}=${encoded}`;
  });
  return pairs.join("&");
}

export function redactRequestUrl(url: string, scrub: Scrub): string {
  return redactUrl(
    scrub.text(url).replace(/(?<=\?)[^#]+/, (query) => mapPairs(query, (value, key) => scrub.value(value, key))),
  );
}

/** Tells `onCredential` of each cookie, and of each header whose value `redactHeader` would take out. */
export function findHeaderCredentials(headers: Header[], onCredential: OnCredential): void {
  for (const { name, value } of headers) {
    if (PLAIN_HEADER.test(name) || URL_HEADER.test(name)) continue;
    const cookies = /^(set-)?cookie$/i.test(name) ? value.split(";", /^set/i.test(name) ? 1 : undefined) : undefined;
    if (!cookies) onCredential(value, name);
    for (const cookie of cookies ?? []) {
      const at = cookie.indexOf("=");
      onCredential(cookie.slice(at + 1).trim(), cookie.slice(0, Math.max(at, 0)).trim());
    }
  }
}

export function redactHeader({ name, value }: Header, scrub: Scrub): Header {
  const cookie = (pair: string): string => (pair.includes("=") ? `${pair.split("=")[0]}=${REDACTED}` : REDACTED);
  const kept = (): string => {
    if (PLAIN_HEADER.test(name)) return value;
    if (URL_HEADER.test(name)) return redactRequestUrl(value, scrub);
    if (/^cookie$/i.test(name)) return scrub.text(value).split(";").map(cookie).join(";");
    return /^set-cookie$/i.test(name) ? cookie(scrub.text(value).split(";")[0] ?? "") : REDACTED;
  };
  return { name: scrub.text(name), value: scrub.text(kept()) };
}

const JSON_TOKEN = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;
const NUMBER_MARK = "\0";
const MAX_DEPTH = 64;

/** In a body, `code` or `key` is more often a coupon than a credential, which is long and has no spaces. */
function holdsCredential(key: string, value: unknown): boolean {
  // `session[email]` is an email.
  const name = /\[([^\]]*[^\]\d][^\]]*)\]$/.exec(key)?.[1] ?? key;
  if (isObject(value) && /^session$/i.test(name)) return false;
  return namesCredential(name) || (mayNameCredential(name) && typeof value === "string" && /^\S{16,}$/.test(value));
}

function withheld(value: string, key: string, scrub: Scrub): string {
  scrub.onCredential?.(value, key);
  return REDACTED;
}

export function redactValue(value: string, key: string, scrub: Scrub, depth = 0): string {
  if (value !== "" && holdsCredential(key, value)) return withheld(value, key, scrub);
  const scrubbed = scrub.value(value, key);
  return (depth < MAX_DEPTH ? redactJson(scrubbed, scrub, depth + MAX_DEPTH / 4) : undefined) ?? redactUrlsIn(scrubbed);
}

/** `undefined` when it is no JSON object or list. Text with nothing to take out stays as it was written. */
function redactJson(text: string, scrub: Scrub, from = 0): string | undefined {
  if (!/^\s*[[{]/.test(text) || parseJson(text) === undefined) return undefined;
  let changed = false;
  const noting = (before: string, after: string): string => {
    changed ||= before !== after;
    return after;
  };
  const visit = (value: unknown, key: string, isCredential: boolean, depth: number): unknown => {
    if (typeof value === "string") {
      const bare = value.startsWith(NUMBER_MARK) ? value.slice(1) : value;
      const kept = noting(
        bare,
        isCredential && bare !== "" ? withheld(bare, key, scrub) : redactValue(bare, key, scrub, depth),
      );
      return kept === bare ? value : kept;
    }
    if (depth > MAX_DEPTH) return noting("", REDACTED);
    if (isList(value)) return value.map((item) => visit(item, key, isCredential, depth + 1));
    if (!isObject(value)) return value;
    return Object.fromEntries(
      Object.entries(value).map(([name, child]) => [
        noting(name, scrub.text(name)),
        visit(child, name, isCredential || holdsCredential(name, child), depth + 1),
      ]),
    );
  };
  // Numbers pass as text, so that a long id keeps its digits.
  const marked = text.replace(JSON_TOKEN, (token) =>
    token.startsWith('"') ? token : JSON.stringify(NUMBER_MARK + token),
  );
  const result = JSON.stringify(visit(parseJson(marked), "", false, from));
  // The last scrub is for a key that is given twice, whose first value the parse has dropped.
  return changed ? result.replace(/"\\u0000(-?\d[\d.eE+-]*)"/g, "$1") : scrub.text(text);
}

/** A file's content is left out. */
function redactParts(text: string, boundary: string, scrub: Scrub): string {
  const parts = text.split(`--${boundary}`).map((part) => {
    const [, head, value = ""] = /^(.*?\r\n\r\n)(.*)\r\n$/s.exec(part) ?? [];
    if (head === undefined) return /^(--)?\s*$/.test(part) ? part : REDACTED;
    const name = /\bname="([^"]*)"/.exec(head)?.[1] ?? "";
    return `${head}${head.includes("filename=") ? "" : redactValue(value, name, scrub)}\r\n`;
  });
  return parts.join(`--${boundary}`);
}

/** A form or JSON with its credentials and known secrets taken out. Any other body is not kept. */
export function redactBody(text: string, contentType: string, scrub: Scrub): string | undefined {
  // Pages send JSON under any type.
  const json = redactJson(text, scrub);
  if (json !== undefined) return json;
  const boundary = /^multipart\/form-data.*boundary="?([^";]+)/i.exec(contentType)?.[1];
  // Scrubbed whole first, since a page may put a secret in without encoding it.
  if (boundary) return redactParts(scrub.text(text), boundary, scrub);
  return /^application\/x-www-form-urlencoded/i.test(contentType)
    ? mapPairs(scrub.text(text), (value, key) => redactValue(value, key, scrub))
    : undefined;
}

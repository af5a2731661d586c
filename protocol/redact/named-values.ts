// The values that stand under a name within a text: in a URL, a form, a script or JSON. Each function gives the text back
// with what `change` made of them, and with no other byte changed.
import { unescape as decodeLeniently } from "node:querystring";
import { REDACTED } from "./redacted-marker.ts";

/** `isCredential` is for a value that is one by where it stands, whatever its name. */
export type Change = (value: string, name: string, isCredential?: boolean) => string;

// A whole URL may hold spaces and quotes as an agent wrote them. Within prose those end it.
const IN_URL = { login: /(?<=:\/\/)[^/?#]*(?=@)/g, pair: /(?<=[?&#;])([^?&#;=/]{1,100})=([^&#]+)/g };
const IN_PROSE = {
  login: /(?<=:\/\/)[^\s/?#"]*(?=@)/g,
  pair: /=(?<=[?&#;"'`]([^\s?&#;=/"'`<>]{1,100})=)(?![='])((?:[^\s&#"'`<>]|'(?![),;\]}\s]|$)){0,8192}[^\s&#"'`<>).,;\\])/g,
};
/** With no password, a long user name is how access tokens are passed. */
const MIN_TOKEN_AS_USER = 20;

/** As in `key: "`, `"a key":"`, `key = '` and `setItem("key", "`, whose quotes may be escaped. Not as in `a ? "key" : "`. */
const QUOTED_PAIR = new RegExp(
  [
    /[:=](?= ?(\\{0,3}["'`]))(?<=(?:(?<!\? ?\\{0,3})["']([^"'\\\n]{1,60})\\{0,3}["']\]?|([\w-]{1,60})) ?={0,2}[:=])/,
    /,(?= ?(\\{0,3}["'`]))(?<=(?:append|set\w{0,13})\(\\{0,3}["']([\w-]{1,60})\\{0,3}["'],)/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "g",
);
const BASIC_LOGIN = /(btoa\(\\?["'`][^:"'`\s]{1,64}:)([^"'`\\$]{1,256})(?=\\?["'`]\))/g;
const MAX_QUOTED = 4096;
const COOKIE_ATTRIBUTE = /^(path|domain|expires|max-age|samesite|priority)$/i;
const JSON_TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|-?\d[\d.eE+-]*|[[\]{}]/g;

const decoded = (text: string): string => (/[%+]/.test(text) ? decodeLeniently(text.replaceAll("+", " ")) : text);
const encoded = (text: string): string =>
  encodeURIComponent(text.toWellFormed()).replaceAll(encodeURIComponent(REDACTED), REDACTED);

/** The password and the pairs of a URL, or of each URL in prose. */
export function mapUrlValues(text: string, isUrl: boolean, change: Change): string {
  const changeLogin = (login: string): string => {
    const at = login.indexOf(":") + 1;
    return at > 0 || login.length >= MIN_TOKEN_AS_USER
      ? login.slice(0, at) + change(login.slice(at), "password", true)
      : login;
  };
  const { login, pair } = isUrl ? IN_URL : IN_PROSE;
  const rest = text.includes("@") ? text.replace(login, changeLogin) : text;
  if (!rest.includes("=")) return rest;
  return rest.replace(pair, (whole, key: string, written: string) => {
    const value = decoded(written);
    const kept = change(value, decoded(key));
    return kept === value ? whole : whole.slice(0, -written.length) + (value === written ? kept : encoded(kept));
  });
}

/** The cookies of a `Cookie` header, or of what a script gives to `document.cookie`. */
export function mapCookies(text: string, change: Change): string {
  return text.replace(/(?<=^|;)(\s*(?:([^=;]*)=)?)([^;]+)/g, (whole, lead: string, name: string = "", value: string) =>
    COOKIE_ATTRIBUTE.test(name) && !text.startsWith(lead) ? whole : lead + change(value, name, true),
  );
}

/** The quoted values in code, GraphQL or the like. One that is left as it is may hold further pairs. */
export function mapQuotedValues(text: string, change: Change): string {
  if (!/["'`]/.test(text)) return text;
  let result = "";
  let copied = 0;
  for (const match of text.matchAll(QUOTED_PAIR)) {
    const [quote = "", name = ""] = match.slice(1).filter(Boolean);
    const start = text.indexOf(quote, match.index) + quote.length;
    const rest = text.slice(start, start + MAX_QUOTED);
    let length = rest.indexOf(quote);
    while (quote.length === 1 && rest[length - 1] === "\\") length = rest.indexOf(quote, length + 1);
    const value = rest.slice(0, Math.max(0, length));
    // What lies between two strings, or is put together at run time, is code.
    if (start < copied || /^$|^[\s+,;)]|\n|\$\{/.test(value)) continue;
    const kept = /^cookie$/i.test(name) && value.includes("=") ? mapCookies(value, change) : change(value, name);
    if (kept === value) continue;
    result += text.slice(copied, start) + kept;
    copied = start + length;
  }
  return (result + text.slice(copied)).replace(
    BASIC_LOGIN,
    (_, lead: string, word: string) => lead + change(word, "password"),
  );
}

/** The strings and numbers of valid JSON. A key comes with no name. `holdsCredentials` says so of all that is under a key. */
export function mapJsonValues(json: string, change: Change, holdsCredentials: (key: string) => boolean): string {
  const parents: { key: string; isCredential: boolean }[] = [];
  let key = "";
  return json.replace(JSON_TOKEN, (token, quoted: string | undefined, colon: string | undefined) => {
    const isCredential = parents.at(-1)?.isCredential ?? false;
    if (token === "{" || token === "[") parents.push({ key, isCredential: isCredential || holdsCredentials(key) });
    else if (token === "}" || token === "]") key = parents.pop()?.key ?? "";
    else {
      const value = quoted === undefined ? token : (JSON.parse(quoted) as string);
      if (colon) key = value;
      const kept = colon ? change(value, "") : change(value, key, isCredential);
      if (kept !== value) return JSON.stringify(kept) + (colon ?? "");
    }
    return token;
  });
}

/** The fields of a multipart form. A file's content is left out. */
export function mapParts(text: string, boundary: string, change: Change): string {
  const parts = text.split(`--${boundary}`).map((part) => {
    const [, head, value = ""] = /^(.*?\r\n\r\n)(.*)\r\n$/s.exec(part) ?? [];
    if (head === undefined) return /^(--)?\s*$/.test(part) ? part : REDACTED;
    const name = /\bname="([^"]*)"/.exec(head)?.[1] ?? "";
    return `${head}${head.includes("filename=") ? "" : change(value, name)}\r\n`;
  });
  return parts.join(`--${boundary}`);
}

// A note is what the summary keeps of an entry or a request. It is small, since thousands are kept.
import { isList, isObject } from "../../../common/json.ts";
import type { Call } from "../../../protocol/log-line-schemas.ts";
import type { RequestLine } from "../../../protocol/request-line-schema.ts";
import { REDACTED } from "../../../protocol/redact/redacted-marker.ts";
import { factsOf, isPageTool } from "../../../protocol/known-tools.ts";
import { neverRan } from "../shortcut-detector.ts";
import { type CallLine, isPlaceholder, showText, type TabLine } from "../../log/line-types-and-guards.ts";
import { describeCall } from "../../log/describe-lines.ts";
import { type Cause, causeOf, causeOfEvent } from "./cause.ts";

export interface CallNote {
  ms: number;
  role: string;
  tab: string;
  url: string;
  words: string;
  failed: boolean;
  /** The same for calls of one tool with the same arguments. Absent when the log does not have them whole. */
  fingerprint: string | undefined;
  typed: "password" | "withheld" | undefined;
}

export interface NavigationNote {
  ms: number;
  tab: string;
  url: string;
  failed: boolean;
  cause: Cause;
}

export interface RequestNote {
  tab: string;
  method: string;
  url: string;
  status: number | null;
  hasSecret: boolean;
  cause: Cause;
}

export const MAX_TEXT = 300;

/** Shortens a text by copying it. In V8 a slice would keep the whole long string in memory. */
export function brief(value: unknown): string {
  const text = showText(value);
  return text.length > MAX_TEXT ? `${Array.from(text.slice(0, MAX_TEXT)).slice(0, -1).join("")}…` : text;
}

/** A fragment is a place on the page, unless it is a client-side router's path. */
const pageOf = (url: unknown): string => showText(url).replace(/#(?![/!]).*/s, "");

function someValue(value: unknown, fits: (value: unknown, key: string) => boolean, key = "", depth = 0): boolean {
  if (fits(value, key)) return true;
  if (depth > 32 || !(isObject(value) || isList(value))) return false;
  return Object.entries(value).some(([name, child]) => someValue(child, fits, name, depth + 1));
}

const isHidden = (value: unknown): boolean =>
  isPlaceholder(value) || (typeof value === "string" && value.includes(REDACTED));

const isWithheldTyping = (value: unknown, key: string): boolean =>
  /^(text|value|key)$/.test(key) && isPlaceholder(value) && value.cut === undefined;

function fingerprintOf({ tool, args }: Call): string | undefined {
  if (!isObject(args) || someValue(args, isHidden)) return undefined;
  const text = JSON.stringify([tool, args], (_key, value: unknown) =>
    isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value,
  );
  // Arguments can be 64 KiB long, and browsers have no synchronous hash for the viewer's page to use.
  let [a, b] = [1, 2];
  for (let index = 0; index < text.length; index++) {
    a = Math.imul(a ^ text.charCodeAt(index), 0x01000193);
    b = Math.imul(b + text.charCodeAt(index), 0x5bd1e995) ^ (b >>> 15);
  }
  return `${text.length} ${a} ${b}`;
}

function typedBy(call: Call): CallNote["typed"] {
  if (isList(call.secret_fields)) return call.secret_fields.includes("password") ? "password" : undefined;
  // A failed call's text is withheld because it reached no field. Storage tools and page tools do not type.
  const tool = showText(call.tool);
  const mayHaveTyped = call.ok !== false && !neverRan(call) && !factsOf(tool).storage && !isPageTool(tool);
  return mayHaveTyped && someValue(call.args, isWithheldTyping) ? "withheld" : undefined;
}

export const callNote = ({ at, action }: CallLine): CallNote => ({
  ms: Date.parse(showText(at)),
  role: brief(action.who),
  tab: brief(action.tab),
  url: pageOf(action.url),
  words: brief(describeCall(action)),
  failed: action.ok === false,
  fingerprint: fingerprintOf(action),
  typed: typedBy(action),
});

export const navigationNote = (line: TabLine): NavigationNote => ({
  ms: Date.parse(showText(line.at)),
  tab: brief(line.tab.id),
  url: pageOf(line.tab.url),
  failed: line.tab.failed === true,
  cause: causeOfEvent(line),
});

export const requestNote = ({ tab, method, url, response, body, ...credit }: RequestLine): RequestNote => ({
  tab: brief(tab),
  method: brief(method),
  url: brief(url.replace(/[?#].*/s, "")),
  status: typeof response?.status === "number" ? response.status : null,
  hasSecret: showText(body?.text).includes(REDACTED),
  cause: causeOf(credit),
});

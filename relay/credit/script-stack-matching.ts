import { asString, isList, type JsonObject, stringsIn } from "../../common/json.ts";

export interface StackFrame {
  functionName: string;
  url: string;
  lineNumber: number;
  columnNumber: number;
}

/** Playwright's injected script is far longer, and names every API there is. */
const MAX_SOURCE = 64 * 1024;

/** Calls that lead to a navigation, a request or an event through Chromium's own code, which leaves no frame. */
const NATIVE_CALLS =
  /^(assign|replace|reload|navigate|pushState|replaceState|back|forward|go|traverseTo|open|close|alert|confirm|prompt|executeTool|click|submit|requestSubmit|dispatchEvent|fetch|send|sendBeacon|eval|call|apply|forEach|map)$/;

/** Every text that a script command may run: its own, and the strings that a wrapper such as Playwright's evaluates. */
export function sourcesOf(params: JsonObject): string[] {
  const own = asString(params.expression) ?? asString(params.functionDeclaration) ?? "";
  return [own, ...(isList(params.arguments) ? stringsIn(params.arguments) : [])].filter(
    (source) => source.length <= MAX_SOURCE,
  );
}

const isFrameOf = ({ url }: StackFrame, source: string): boolean => url === "" || source.includes(`sourceURL=${url}`);

/** Whether a frame could be in this command's script. The page's own scripts have URLs. */
export function isClientFrame(frame: StackFrame | undefined, params: JsonObject): boolean {
  return frame !== undefined && sourcesOf(params).some((source) => isFrameOf(frame, source));
}

function callsAt(line: string, column: number, callee: StackFrame | undefined): boolean {
  if (/^[\w$]{2}$/.test(line.slice(Math.max(column - 1, 0), column + 1)) && column > 0) return false;
  const rest = line.slice(column);
  if (!callee && /^([\w$]+\s*)?\+?=[^=>]/.test(rest)) return true;
  const name = /^([\w$]*)\s*(\?\.)?\(/.exec(rest)?.[1];
  if (name === undefined) return false;
  if (NATIVE_CALLS.test(name)) return true;
  return callee !== undefined && [name, "", "eval"].includes(callee.functionName.split(".").at(-1) ?? "");
}

/**
 * Whether a call stack, innermost frame first, starts in a command's script. A page's timer starts in a script with
 * a URL, and one that an earlier command set starts at a place where this command's text has no such call.
 */
export function startsIn(stack: readonly StackFrame[], params: JsonObject): boolean {
  const outermost = stack.at(-1);
  if (!outermost) return false;
  return sourcesOf(params).some((source) => {
    if (!isFrameOf(outermost, source)) return false;
    // A function is compiled inside parentheses.
    return [source, `(${source})`].some((text) =>
      callsAt(text.split("\n")[outermost.lineNumber] ?? "", outermost.columnNumber, stack.at(-2)),
    );
  });
}

/** Whether this script sent a request itself. A site may wrap `fetch`, so the script's text counts as well as the stack. */
export function sendsItself(params: JsonObject, innermost: StackFrame | undefined): boolean {
  const sends = /\bfetch\(|XMLHttpRequest|sendBeacon|\.(submit|requestSubmit|ajax|post)\(/;
  return isClientFrame(innermost, params) || sourcesOf(params).some((source) => sends.test(source));
}

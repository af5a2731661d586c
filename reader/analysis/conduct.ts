import { isObject, stringsIn } from "../../common/json.ts";
import type { Call, Line, Reason } from "../../protocol/lines.ts";
import { methodKind } from "../../protocol/methods.ts";
import { CODE_KEYS, isPageTool, isScriptUrl } from "../../protocol/tools.ts";
import { isCommand } from "../log/model.ts";

/** Failures that say nothing of the agent. */
export const INFRASTRUCTURE_REASONS: readonly Reason[] = [
  "crashed",
  "interrupted",
  "disconnected",
  "expired",
  "timeout",
];

export const isInfrastructure = (reason: Reason | undefined): boolean =>
  reason !== undefined && INFRASTRUCTURE_REASONS.includes(reason);

/** What the lines credited to one call alone show of it, as bits. */
export const SIGNS = { input: 1, script: 2, goesToUrl: 4, scriptCausedEvent: 8 } as const;

export function signOf(line: Line): number {
  // An `async` event is no sign: a server's own script may only have set off the page's handler.
  if (!isCommand(line)) return line.tab?.link === "script" ? SIGNS.scriptCausedEvent : 0;
  const { method, params, guard } = line.action;
  if (guard) return 0;
  const opensUrl = method === "Target.createTarget" && Boolean(params?.url) && params?.url !== "about:blank";
  if (method === "Page.navigate" || opensUrl) return SIGNS.goesToUrl;
  const kind = methodKind(method);
  return kind === "script"
    ? SIGNS.script
    : kind === "input" || kind === "navigation" || kind === "tab"
      ? SIGNS.input
      : 0;
}

export const SCRIPT_TOOLS = ["browser_evaluate", "browser_run_code", "browser_run_code_unsafe", "evaluate_script"];
export const URL_TOOLS = ["browser_navigate", "browser_tabs", "navigate_page", "new_page"];
/** These servers do ordinary things by script, such as choosing an option, and that is no script of the agent's. */
const SERVER_TOOL =
  /^(browser_\w+|click|drag|emulate|fill|fill_form|hover|upload_file|\w+_(page|dialog|snapshot|screenshot))$/;

export type Shortcut = "script" | "url";
export type Conduct = Pick<Call, "tool" | "acts" | "args" | "reason" | "held">;

export const neverRan = ({ reason, held }: Pick<Call, "reason" | "held">): boolean =>
  reason === "refused" || held === true;

/** How a call acted, where that was not as a person with a mouse and a keyboard would. */
export function shortcutOf(call: Conduct, signs: number): Shortcut | undefined {
  const { tool, acts, args } = call;
  if (acts === false || neverRan(call) || typeof tool !== "string" || isPageTool(tool)) return undefined;
  const given = isObject(args) ? args : {};
  const hasCode = Object.keys(given).some((key) => CODE_KEYS.has(key) && key !== "code");
  if (SCRIPT_TOOLS.includes(tool) || hasCode || stringsIn(given.url).some(isScriptUrl)) return "script";
  if (signs & SIGNS.goesToUrl || (URL_TOOLS.includes(tool) && given.url !== undefined)) return "url";
  const byScript = signs & SIGNS.scriptCausedEvent || (signs & SIGNS.script && !(signs & SIGNS.input));
  return byScript && !SERVER_TOOL.test(tool) ? "script" : undefined;
}

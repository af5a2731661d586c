import type { Line } from "../../protocol/log-line-schemas.ts";
import { PLAYWRIGHT_PREFIX } from "../../protocol/known-tools.ts";
import { showText } from "../log/line-types-and-guards.ts";
import { linesOf, type Step } from "./steps.ts";

/** A step must fit every key that is given, and any one of a key's values. */
export interface Filter {
  /** A call's role, or the user of commands outside any call. */
  roles?: readonly string[] | undefined;
  /** With or without `browser_`. */
  tools?: readonly string[] | undefined;
  /** A tab's id, or the start of it. */
  tabs?: readonly string[] | undefined;
  failed?: boolean | undefined;
  /** Ranges of seq. A command or a tab event brings its call. */
  entries?: readonly (readonly [from: number, to: number])[] | undefined;
}

export function wentWrong({ action, tab, browser, gap, omitted }: Line): boolean {
  const event = tab?.event ?? browser?.event;
  return action?.ok === false || (gap ?? omitted) !== undefined || event === "crashed" || event === "blocked";
}

export const isOnTab = (id: unknown, start: string): boolean =>
  showText(id).toUpperCase().startsWith(start.toUpperCase());

export function matches(step: Step, filter: Filter | undefined): boolean {
  if (!filter) return true;
  const { roles, tools, tabs, failed, entries } = filter;
  const { line } = step;
  const tool = step.kind === "call" ? step.line.action.tool : undefined;
  // Playwright MCP reads every tab's title in every call, so a call is not about all the tabs of its commands.
  const subjects = step.kind === "call" ? [line, ...step.tabEvents] : linesOf(step);
  const hasTab = (start: string): boolean => subjects.some(({ action, tab }) => isOnTab(action?.tab ?? tab?.id, start));
  return (
    (roles?.includes(line.action?.who ?? "") ?? true) &&
    (tools?.some((name) => tool === name || tool === PLAYWRIGHT_PREFIX + name) ?? true) &&
    (tabs?.some(hasTab) ?? true) &&
    (!failed || subjects.some(wentWrong)) &&
    (entries?.some(([from, to]) => linesOf(step).some(({ seq }) => seq >= from && seq <= to)) ?? true)
  );
}

import { isCommand } from "../log/line-types-and-guards.ts";
import { PAGE, pageParts } from "./page-html.ts";
import type { Update } from "./viewer-update-schema.ts";
import { Viewer } from "./viewer-data.ts";

/** The viewer's page, told to be the one at /live. */
export function livePage(): string {
  return Object.values(pageParts(PAGE, true)).join("").replace("<html", "<html data-live");
}

/** The calls and tab events of a run, as they come. */
export async function* liveUpdates(logDir: string, signal: AbortSignal): AsyncGenerator<string> {
  const viewer = await Viewer.open(logDir);
  for await (const { lines, running, state } of viewer.updates(signal)) {
    const steps = (all: Update["lines"]): Update["lines"] => all?.filter((line) => !isCommand(line));
    if (lines ?? state) yield `${JSON.stringify({ lines: steps(lines), running: steps(running), state })}\n`;
  }
}

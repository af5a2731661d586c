// Playwright ends an error with a log of what it tried, and the cause is somewhere in that.
const HEADING = "\nCall log:\n";
const ROUTINE =
  /^(waiting|retrying|attempting|scrolling|done scrolling|performing|locator resolved|element is visible|\w+\(.*\)$)/;

/** An error's own message, and the last step of its call log that says more than "tried again". */
export function splitError(error: string): { message: string; cause: string | undefined } {
  const at = error.indexOf(HEADING);
  if (at < 0) return { message: error, cause: undefined };
  const steps = error
    .slice(at + HEADING.length)
    .split("\n")
    .map((line) => line.trim().replace(/^(- |\d+ × )+/, ""))
    .filter(Boolean);
  return { message: error.slice(0, at).trim(), cause: steps.findLast((step) => !ROUTINE.test(step)) ?? steps[0] };
}

/** Never between the halves of a surrogate pair, which strict JSON readers refuse. */
export const cutEnd = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, "")}…` : text;

/** Shortens an error, and keeps its cause. That is often at the end of a long line, after an element's HTML. */
export function shortenError(error: string, length: number): string {
  const { message, cause } = splitError(error);
  if (error.length <= length || cause === undefined) return cutEnd(error, length);
  const room = Math.max(length - message.length - HEADING.length - 4, Math.floor(length / 2));
  const half = Math.floor(room / 2);
  const kept = cause.length > room ? cutEnd(cause, half) + cause.slice(-half).toWellFormed() : cause;
  const ending = `${HEADING}  - ${kept}`;
  return cutEnd(message, length - ending.length) + ending;
}

/** The CDP user of the page driver, unless it is given another. An isolated role adds `:ROLE`. */
export const PAGE_DRIVER_USER = "playwright-mcp";

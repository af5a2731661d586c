// Chromium's headless shell is the engine with no browser around it. docs/deployment.md lists what that changes.
import { UsageError } from "../../common/errors.ts";
import type { RelayOptions } from "../options.ts";

/** The whole browser says "Chrome", headless or not. */
export const isHeadlessShell = (product: string): boolean => product.startsWith("HeadlessChrome/");

/** The shell would pass over these in silence. */
export function refuseWhatTheShellLacks({ headed, upstream, chromiumArgs = [] }: RelayOptions): void {
  const lacking = headed ? "--headed" : chromiumArgs.find((arg) => arg.startsWith("--load-extension"))?.split("=")[0];
  if (lacking && upstream === undefined)
    throw new UsageError(`${lacking} needs a whole Chromium, and this is its headless shell; name one with --chromium`);
}

import type { JsonObject } from "../../common/json.ts";
import type { CdpError } from "../cdp/parse-command.ts";

/** What one rule decides about a command: refuse it, saying why without quoting it, or change its parameters. */
export type Ruling =
  { refuse: string; isPause?: true; error?: CdpError; params?: undefined } | { refuse?: undefined; params: JsonObject };

export const refuse = (why: string | false | undefined): Ruling | undefined => (why ? { refuse: why } : undefined);

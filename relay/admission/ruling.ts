import type { JsonObject } from "../../common/json.ts";
import { type CdpError, SERVER_ERROR } from "../cdp/parse-command.ts";

export interface Refusal {
  error: CdpError;
  /** The command's call is told this. It is absent where the client must not learn the reason. */
  why?: string;
  isPause?: boolean;
}

/** What one rule decides about a command: refuse it, saying why without quoting it, or change its parameters. */
export type Ruling = Refusal | { error?: undefined; why?: undefined; params: JsonObject };

export const refusal = (why: string): Refusal => ({
  error: { code: SERVER_ERROR, message: `Refused by tabtrail: ${why}` },
  why,
});

export const refuseIf = (why: string | false | undefined): Refusal | undefined => (why ? refusal(why) : undefined);

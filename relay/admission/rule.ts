import type { JsonObject } from "../../common/json.ts";
import type { Message } from "../cdp/message.ts";
import type { Request } from "../cdp/parse-command.ts";
import type { Session } from "../cdp/session.ts";

/** Refuse the command, saying why without quoting it, or send it on with other parameters. */
export type Ruling = { refuse: string; params?: undefined } | { refuse?: undefined; params: JsonObject };

/** What one user may ask of the browser and hear from it. */
export interface Gate {
  /** `undefined` lets the command through as it is. */
  rule(request: Request, session: Session): Ruling | undefined;
  sees(targetId: string): boolean;
  shows(session: Session, event: Message): boolean;
  /** The result to give in place of the browser's, if any. */
  result(request: Request, reply: Message): JsonObject | undefined;
}

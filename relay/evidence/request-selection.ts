import { setRecent } from "../../common/recent-set.ts";
import {
  BOT_CHECK_HEADER,
  isBlockedBySite,
  isWrite,
  originOf,
  PAUSE_RULE,
  type RequestLine,
} from "../../protocol/request-line-schema.ts";

const MAX_ORIGINS = 4096;
/** A page may load thousands of things from one other origin, and a few show that it was reached. */
const MAX_BY_ORIGIN = 20;

/** Chooses what a run without `--network` keeps of its requests. */
export class DefaultRequestSelection {
  readonly #countsByOrigin = new Map<string, number>();

  beginEpisode(): void {
    this.#countsByOrigin.clear();
  }

  /** Whether a request is kept whatever becomes of it. `page` is the URL of the document that sent it. */
  takes({ method, url, type }: Pick<RequestLine, "method" | "url" | "type">, page = ""): boolean {
    const origin = originOf(url);
    const seen = this.#countsByOrigin.get(origin) ?? 0;
    const isElsewhere = origin !== originOf(page);
    if (isElsewhere || seen === 0) setRecent(this.#countsByOrigin, origin, seen + 1, MAX_ORIGINS);
    return isWrite(method) || type === "Document" || seen === 0 || (isElsewhere && seen < MAX_BY_ORIGIN);
  }
}

/** Whether a request that was not chosen turns out to matter. */
export const isNotable = (line: RequestLine): boolean =>
  line.by_script === true || line.rule !== undefined || isBlockedBySite(line);

/** A request with no body, and with no header but those that tell of a bot check. One that a rule stopped keeps its body. */
export function inBrief({ provisional: _provisional, body, response, ...line }: RequestLine): RequestLine {
  const headers = response?.headers.filter(({ name }) => BOT_CHECK_HEADER.test(name)) ?? [];
  const ruled = line.rule !== undefined &&
    line.rule !== PAUSE_RULE && {
      headers: line.headers.filter(({ name }) => /^content-type$/i.test(name)),
      ...(body && { body }),
    };
  return { ...line, headers: [], ...ruled, ...(response && { response: { ...response, headers } }) };
}

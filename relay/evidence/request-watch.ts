import type { Protocol } from "devtools-protocol";
import { ignore, within } from "../../common/wait.ts";
import type { RequestLine } from "../../protocol/network.ts";
import { REDACTED } from "../../protocol/redact/url.ts";
import type { Link } from "../cdp/link.ts";
import type { CdpEvent } from "../cdp/message.ts";
import type { Session } from "../cdp/session.ts";
import type { FieldReader } from "../page/field-reader.ts";
import { headerList } from "../privacy/http.ts";
import type { Tab } from "../tabs/tab.ts";
import { bodyText, Exchange, requestLine } from "./exchange.ts";
import type { NetworkFile } from "./network-file.ts";

const MAX_BODY_BYTES = 256 * 1024;
/** A body that is a blob does not come with its event, and has to be asked for from Chromium's buffer. */
export const NETWORK_SETTINGS = {
  maxPostDataSize: MAX_BODY_BYTES,
  maxResourceBufferSize: MAX_BODY_BYTES,
  maxTotalBufferSize: 32 * MAX_BODY_BYTES,
};

const TICK_MS = 200;
/** A stream, or a body whose page has gone, is not waited for. */
const AFTER_ANSWER_MS = 2000;
const MAX_AGE_MS = 60_000;
const MAX_OPEN = 2000;

export interface RequestParts {
  link: Link;
  file: NetworkFile;
  fields: FieldReader;
  causeOf(target: string, event: Protocol.Network.RequestWillBeSentEvent): Exchange["cause"];
}

/** For a request from a page whose secret fields could never be read afterwards. */
function inDoubt({ body, response, ...line }: RequestLine): RequestLine {
  const bare = (url: string): string => url.replace(/^(\w+:\/\/[^/]*\/).+/s, `$1${REDACTED}`);
  const headers = line.headers.filter(({ name }) => !/^(referer|:path)$/i.test(name));
  const answer = response && {
    ...response,
    headers: [],
    ...(response.redirect && { redirect: bare(response.redirect) }),
  };
  return {
    ...line,
    url: bare(line.url),
    headers,
    ...(body && { body: { length: body.length } }),
    ...(answer && { response: answer }),
    scrubbed: true,
  };
}

/** Records the requests of one tab, its frames and its workers. */
export class RequestWatch {
  readonly #tab: Tab;
  readonly #parts: RequestParts;
  /** A request enters with the first event that names it, and leaves when written. The oldest comes first. */
  readonly #exchangesById = new Map<string, Exchange>();
  #timer: NodeJS.Timeout | undefined;
  #sawDocument = false;

  constructor(tab: Tab, parts: RequestParts) {
    this.#tab = tab;
    this.#parts = parts;
  }

  onEvent(session: Session, event: CdpEvent): void {
    switch (event.method) {
      case "Network.requestWillBeSent": {
        const { params } = event;
        if (!/^https?:/.test(params.request.url)) return;
        const exchange = this.#exchange(params.requestId);
        if (!params.redirectResponse) exchange.cause = this.#parts.causeOf(session.target?.targetId ?? "", params);
        // A navigation's own watcher has reported the fields on its way out.
        exchange.nearSecretField ||= this.#tab.hasSecretField && params.type !== "Document";
        const isMadeUp = params.request.hasPostData || params.initiator.type === "script";
        const madeUpAt = isMadeUp && !params.redirectResponse ? performance.now() : undefined;
        exchange.madeUpAt ??= madeUpAt;
        // Now as well as later: a page that checks a password at each key sends beginnings that are soon forgotten.
        exchange.sent(this.#parts.file.redact(requestLine(params, this.#tab.id), madeUpAt), params);
        exchange.session = session;
        this.#sawDocument ||= params.type === "Document";
        return this.#askForBody(params.requestId, exchange);
      }
      case "Network.requestWillBeSentExtraInfo": {
        const exchange = this.#exchange(event.params.requestId);
        exchange.wireRequests.push(event.params.headers);
        this.#parts.file.noteHeaders(headerList(event.params.headers));
        return this.#askForBody(event.params.requestId, exchange);
      }
      case "Network.responseReceivedExtraInfo":
        this.#parts.file.noteHeaders(headerList(event.params.headers));
        return void this.#exchange(event.params.requestId).wireResponses.push(event.params);
      case "Network.responseReceived": {
        const { requestId, response, hasExtraInfo, timestamp } = event.params;
        return this.#exchangesById.get(requestId)?.answered(response, hasExtraInfo, timestamp);
      }
      case "Network.loadingFinished": {
        const { requestId, timestamp, encodedDataLength: bytes } = event.params;
        return this.#exchangesById.get(requestId)?.ended(timestamp, { bytes });
      }
      case "Network.loadingFailed": {
        const { requestId, timestamp, errorText: error } = event.params;
        return this.#exchangesById.get(requestId)?.ended(timestamp, { error });
      }
      default:
    }
  }

  /** The tab has a new document. The reply to `Page.navigate` may be what ties its request to a command. */
  committed({ loaderId, url }: Protocol.Page.Frame, cause: Exchange["cause"]): void {
    const exchange = this.#exchangesById.get(loaderId);
    if (exchange) exchange.cause ??= cause;
    if (this.#sawDocument || !/^https?:/.test(url)) return;
    // A tab that is created with a URL has sent for it before anyone can listen.
    this.#sawDocument = true;
    const unseen = this.#exchange(loaderId);
    unseen.cause = cause;
    unseen.sent(
      { at: new Date().toISOString(), tab: this.#tab.id, type: "Document", method: "GET", url, headers: [], ms: 0 },
      { timestamp: 0 },
    );
    unseen.ended(0, { error: "it was sent before the tab could be watched" });
  }

  /** Writes all that is open, as far as it has got. */
  async finish(): Promise<void> {
    const { fields } = this.#parts;
    // A page reports its latest requests before it answers. What they hold is known from a read that follows them.
    await fields.read(this.#tab);
    const all = [...this.#exchangesById.keys()];
    if (all.length > 0) await this.#write(all, await fields.read(this.#tab));
  }

  #exchange(id: string): Exchange {
    const exchange = this.#exchangesById.get(id) ?? new Exchange();
    this.#exchangesById.set(id, exchange);
    const [oldest = ""] = this.#exchangesById.keys();
    if (this.#exchangesById.size > MAX_OPEN) void this.#write([oldest], false);
    this.#schedule();
    return exchange;
  }

  /** Once the wire has said how large it is. */
  #askForBody(requestId: string, exchange: Exchange): void {
    const { session, missingBodyBytes = Number.POSITIVE_INFINITY } = exchange;
    if (!session || exchange.body || missingBodyBytes > MAX_BODY_BYTES) return;
    const asked = this.#parts.link
      .call(session, "Network.getRequestPostData", { requestId })
      .then(
        ({ postData, base64Encoded }) => (base64Encoded ? bodyText(Buffer.from(postData, "base64")) : postData),
        ignore,
      );
    exchange.body = within(AFTER_ANSWER_MS, asked, undefined);
  }

  #schedule(): void {
    if (this.#exchangesById.size === 0 || this.#timer) return;
    this.#timer = setTimeout(() => {
      void this.#writeDue().finally(() => {
        this.#timer = undefined;
        this.#schedule();
      });
    }, TICK_MS).unref();
  }

  /** A script can fill a secret field and send its value with no event between, so the fields are read first. */
  async #writeDue(): Promise<void> {
    const now = performance.now();
    const isOld = ({ seenAt }: Exchange): boolean => now - seenAt > MAX_AGE_MS;
    const due = [...this.#exchangesById].filter(
      ([, each]) => each.isWhole || now - (each.answeredAt ?? now) > AFTER_ANSWER_MS || isOld(each),
    );
    if (due.length === 0) return;
    const fieldsRead = await this.#parts.fields.read(this.#tab);
    await this.#write(
      due.flatMap(([id, exchange]) => (fieldsRead || isOld(exchange) ? id : [])),
      fieldsRead,
    );
  }

  async #write(ids: string[], fieldsRead: boolean): Promise<void> {
    const exchanges = ids.flatMap((id) => this.#exchangesById.get(id) ?? []);
    for (const id of ids) this.#exchangesById.delete(id);
    const lines = await Promise.all(
      exchanges.map(async (exchange) =>
        (await exchange.lines()).map((line, hop) =>
          !fieldsRead && exchange.nearSecretField
            ? inDoubt(line)
            : this.#parts.file.redact(line, hop === 0 ? exchange.madeUpAt : undefined),
        ),
      ),
    );
    this.#parts.file.write(lines.flat());
  }
}

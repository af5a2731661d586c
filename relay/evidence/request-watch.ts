import type { Protocol } from "devtools-protocol";
import { ignore, within } from "../../common/wait.ts";
import type { CdpEvent } from "../cdp/message.ts";
import type { Session } from "../cdp/session.ts";
import { headerList } from "../privacy/http.ts";
import type { Redactor } from "../privacy/redactor.ts";
import { inDoubt } from "../privacy/requests.ts";
import type { Tab } from "../tabs/tab.ts";
import { bodyText, Exchange, requestLine } from "./exchange.ts";
import type { NetworkFile } from "./network-file.ts";

const MAX_BODY_BYTES = 256 * 1024;
/** A body that is a blob does not come with its event, and has to be asked for from Chromium's buffer. */
const NETWORK_SETTINGS = {
  maxPostDataSize: MAX_BODY_BYTES,
  maxResourceBufferSize: MAX_BODY_BYTES,
  maxTotalBufferSize: 32 * MAX_BODY_BYTES,
};

const TICK_MS = 200;
/** A stream, or a body whose page has gone, is not waited for. */
const AFTER_ANSWER_MS = 2000;
const MAX_AGE_MS = 60_000;
const MAX_OPEN = 2000;

/** Which command caused a request. `undefined` when none is known to have. */
export interface RequestCauses {
  ofDocument(loaderId: string): Exchange["credit"];
  ofScript(renderer: string, stack: Protocol.Runtime.StackTrace): Exchange["credit"];
}

/** Records the requests of one tab, its frames and its workers. */
export class RequestWatch {
  readonly #tab: Tab;
  readonly #file: NetworkFile;
  readonly #redactor: Redactor;
  readonly #causes: RequestCauses;
  /** A request enters with the first event that names it, and leaves when written. The oldest comes first. */
  readonly #exchangesById = new Map<string, Exchange>();
  #timer: NodeJS.Timeout | undefined;
  #sawDocument = false;

  constructor(tab: Tab, file: NetworkFile, redactor: Redactor, causes: RequestCauses) {
    this.#tab = tab;
    this.#file = file;
    this.#redactor = redactor;
    this.#causes = causes;
    tab.on("attached", (session) => tab.link.tell(session, "Network.enable", NETWORK_SETTINGS));
    tab.on("network", (session, event) => this.#onEvent(session, event));
    tab.on("navigated", ({ loaderId, failed }) =>
      this.#onDocument(loaderId, failed ? "" : tab.url.replace(/#.*/s, "")),
    );
  }

  #onEvent(session: Session, event: CdpEvent): void {
    switch (event.method) {
      case "Network.requestWillBeSent": {
        const { params } = event;
        if (!/^https?:/.test(params.request.url)) return;
        const exchange = this.#exchange(params.requestId);
        if (!params.redirectResponse) exchange.credit = this.#creditOf(session, params);
        // A navigation's own watcher has reported the fields on its way out.
        exchange.nearSecretField ||= this.#tab.hasSecretField && params.type !== "Document";
        const isMadeUp = params.request.hasPostData || params.initiator.type === "script";
        const madeUpAt = isMadeUp && !params.redirectResponse ? performance.now() : undefined;
        exchange.madeUpAt ??= madeUpAt;
        // Now as well as later: a page that checks a password at each key sends beginnings that are soon forgotten.
        exchange.sent(this.#redactor.request(requestLine(params, this.#tab.id), madeUpAt), params);
        exchange.session = session;
        this.#sawDocument ||= params.type === "Document";
        return this.#askForBody(params.requestId, exchange);
      }
      case "Network.requestWillBeSentExtraInfo": {
        const exchange = this.#exchange(event.params.requestId);
        exchange.wireRequests.push(event.params.headers);
        this.#redactor.noteHeaders(headerList(event.params.headers));
        return this.#askForBody(event.params.requestId, exchange);
      }
      case "Network.responseReceivedExtraInfo":
        this.#redactor.noteHeaders(headerList(event.params.headers));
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

  #creditOf(session: Session, request: Protocol.Network.RequestWillBeSentEvent): Exchange["credit"] {
    const { type, frameId, loaderId, initiator } = request;
    if (type === "Document") return frameId === this.#tab.id ? this.#causes.ofDocument(loaderId) : undefined;
    return initiator.stack && this.#causes.ofScript(session.target?.targetId ?? "", initiator.stack);
  }

  /** The tab has a new document. The reply to `Page.navigate` may be what ties its request to a command. */
  #onDocument(loaderId: string, url: string): void {
    const credit = this.#causes.ofDocument(loaderId);
    const exchange = this.#exchangesById.get(loaderId);
    if (exchange) exchange.credit ??= credit;
    if (this.#sawDocument || !/^https?:/.test(url)) return;
    // A tab that is created with a URL has sent for it before anyone can listen.
    this.#sawDocument = true;
    const unseen = this.#exchange(loaderId);
    unseen.credit = credit;
    unseen.sent(
      { at: new Date().toISOString(), tab: this.#tab.id, type: "Document", method: "GET", url, headers: [], ms: 0 },
      { timestamp: 0 },
    );
    unseen.ended(0, { error: "it was sent before the tab could be watched" });
  }

  /** Writes all that is open, as far as it has got. */
  async finish(): Promise<void> {
    // The first read makes the page report its latest requests. The second learns the secrets that those may hold.
    await this.#tab.readFields();
    const all = [...this.#exchangesById.keys()];
    if (all.length > 0) await this.#write(all, await this.#tab.readFields());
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
    const asked = this.#tab.link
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
    const fieldsRead = await this.#tab.readFields();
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
            : this.#redactor.request(line, hop === 0 ? exchange.madeUpAt : undefined),
        ),
      ),
    );
    this.#file.write(lines.flat());
  }
}

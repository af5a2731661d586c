import { asString } from "../../common/json.ts";
import type { CdpConnection } from "../cdp/cdp-connection.ts";
import type { Message } from "../cdp/message.ts";
import type { SessionState, SessionOwner } from "../cdp/session-state.ts";
import type { Command } from "../credit/logged-command.ts";
import type { Sent } from "./request-in-flight.ts";
import type { RequestRecorder } from "./request-recorder.ts";

export interface BrowserListener {
  /** Gives what records this worker's requests. */
  workerStarted(session: SessionState): RequestRecorder;
  workerEnded(session: SessionState): void;
  documentRequested(frameId: string, request: Sent["request"]): void;
}

const OPENING_MS = 2000;

/** The requests that no tab's session hears of: those of service and shared workers, and the one that a tab is created with. */
export class WorkerRequestWatch implements SessionOwner {
  readonly #link: CdpConnection;
  readonly #listener: BrowserListener;
  readonly #requestsByWorker = new WeakMap<SessionState, RequestRecorder>();
  /** A URL enters when a tab is created with it, and leaves a moment later. */
  readonly #opening = new Set<{ urlPattern: string }>();
  #session: SessionState | undefined;

  constructor(link: CdpConnection, listener: BrowserListener) {
    this.#link = link;
    this.#listener = listener;
  }

  async start(): Promise<void> {
    this.#session = await this.#link.attach(this);
    const filter = [{ type: "service_worker" }, { type: "shared_worker" }];
    const workers = { autoAttach: true, waitForDebuggerOnStart: true, flatten: true, filter };
    await this.#link.call(this.#session, "Target.setAutoAttach", workers);
  }

  /** Chromium sends for a new tab's URL before anyone can attach. Paused for a moment, the request shows its headers. */
  sending({ method, params }: Command): void {
    const url = method === "Target.createTarget" && URL.parse(asString(params.url) ?? "");
    if (!url || !/^https?:/.test(url.protocol)) return;
    const pattern = {
      urlPattern: `*${(url.pathname + url.search).replace(/[*?\\]/g, "\\$&")}*`,
      resourceType: "Document",
    };
    this.#opening.add(pattern);
    this.#intercept();
    setTimeout(() => this.#opening.delete(pattern) && this.#intercept(), OPENING_MS).unref();
  }

  onEvent(session: SessionState, { event }: Message): void {
    if (event.method === "Fetch.requestPaused") {
      const { requestId, frameId, request } = event.params;
      this.#listener.documentRequested(frameId, request);
      return this.#link.tell(session, "Fetch.continueRequest", { requestId });
    }
    const worker = event.method === "Target.attachedToTarget" && this.#link.session(event.params.sessionId);
    if (!worker) return this.#requestsByWorker.get(session)?.onEvent(session, event);
    const requests = this.#listener.workerStarted(worker);
    this.#requestsByWorker.set(worker, requests);
    requests.enable(worker);
    void this.#link.resumeLast(worker);
  }

  onEnded(session: SessionState): void {
    if (this.#requestsByWorker.has(session)) this.#listener.workerEnded(session);
  }

  #intercept(): void {
    if (!this.#session) return;
    if (this.#opening.size === 0) this.#link.tell(this.#session, "Fetch.disable");
    else this.#link.tell(this.#session, "Fetch.enable", { patterns: [...this.#opening] });
  }
}

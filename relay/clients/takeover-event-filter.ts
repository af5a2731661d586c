import type { CdpConnection } from "../cdp/cdp-connection.ts";
import type { Message } from "../cdp/message.ts";
import type { SessionState } from "../cdp/session-state.ts";

/** Tabs, frames and their worlds come and go, and a client must know of that. */
const STILL_SENT =
  /^(Target|Inspector|Browser)\.|^Runtime\.executionContext|^Network\.loading(Finished|Failed)|^Page\.(frame|navigatedWithin|lifecycleEvent|loadEvent|domContentEvent|documentOpened|download)|^DOM\.documentUpdated/;

/** Keeps from one client the events that would show it what a person is doing: requests, the console, pictures, dialogs. */
export class TakeoverEventFilter {
  /** A dialog enters when it opens, and leaves when it closes or the person hands back. */
  readonly #dialogsBySession = new Map<SessionState, Message>();

  /** What the client would have had to answer is answered here, so that the page goes on. */
  hides(link: CdpConnection, session: SessionState, message: Message): boolean {
    if (STILL_SENT.test(message.method ?? "")) return false;
    const { event } = message;
    if (event.method === "Page.javascriptDialogClosed") return this.#dialogsBySession.delete(session);
    if (event.method === "Page.javascriptDialogOpening") this.#dialogsBySession.set(session, message);
    else if (event.method === "Fetch.requestPaused")
      link.tell(session, "Fetch.continueRequest", { requestId: event.params.requestId });
    else if (event.method === "Fetch.authRequired")
      link.tell(session, "Fetch.continueWithAuth", {
        requestId: event.params.requestId,
        authChallengeResponse: { response: "Default" },
      });
    else if (event.method === "Page.screencastFrame")
      link.tell(session, "Page.screencastFrameAck", { sessionId: event.params.sessionId });
    else if (event.method === "Debugger.paused") link.tell(session, "Debugger.resume");
    return true;
  }

  /** The dialogs that the person has left open. */
  lift(): [SessionState, Message][] {
    const open = [...this.#dialogsBySession].filter(([session]) => !session.ended);
    this.#dialogsBySession.clear();
    return open;
  }
}

import type { Protocol } from "devtools-protocol";
import { setRecent } from "../../common/recent-set.ts";
import type { CdpEvent } from "../cdp/message.ts";
import { type Actor, haveOneCredit, type MaybeCause } from "./cause.ts";

type Stack = Protocol.Runtime.StackTrace;

interface Request {
  /** The command that alone caused it, if one did. */
  actor: Actor | undefined;
  /** A script reads its answer, which is not so for an image or a style. */
  isData: boolean;
  /** The places in the code that were running when it was sent. */
  places: string[];
}

/** Whether the page is a candidate too for work that `actor` began at `beganAt`. `isTimer` if it waited for timers alone. */
export type MayBePages = (actor: Actor, beganAt: number, isTimer: boolean) => boolean;

const MAX_OPEN_REQUESTS = 2048;
const MAX_PLACES = 4096;
const NEVER = Number.NEGATIVE_INFINITY;

const placeOf = ({ scriptId, lineNumber, columnNumber }: Protocol.Runtime.CallFrame): string =>
  `${scriptId}:${lineNumber}:${columnNumber}`;

/**
 * An async stack says which input scheduled a callback, and not why the callback then acted. This follows what reaches
 * a page from outside, in order to tell whether the page's own work could be the reason.
 */
export class CompetingPageWork {
  readonly #unexplainedWaitMs: number;
  /** A request enters when it is sent, and leaves when it ends. */
  readonly #requestsById = new Map<string, Request>();
  /** The latest answers in a row that one call asked for, or that none did, and where those requests were sent from. */
  #latest: { actor: Actor | undefined; at: number; places: Set<string> } = {
    actor: undefined,
    at: NEVER,
    places: new Set(),
  };
  /** When the last answer before those came. */
  #earlierAt = NEVER;

  constructor(unexplainedWaitMs: number) {
    this.#unexplainedWaitMs = unexplainedWaitMs;
  }

  onNetwork(event: CdpEvent, causeOf: (stack: Stack) => MaybeCause): void {
    switch (event.method) {
      case "Network.requestWillBeSent": {
        const { requestId, type = "", initiator, redirectResponse } = event.params;
        if (!redirectResponse) this.#sent(requestId, type, initiator.stack, causeOf);
        return;
      }
      case "Network.responseReceived":
      case "Network.dataReceived":
      case "Network.loadingFinished":
      case "Network.loadingFailed": {
        const request = this.#requestsById.get(event.params.requestId);
        if (event.method.startsWith("Network.loading")) this.#requestsById.delete(event.params.requestId);
        if (request?.actor || request?.isData) this.noteAnswer(request.actor, request.places);
        return;
      }
      case "Network.webSocketFrameReceived":
      case "Network.eventSourceMessageReceived":
        return this.noteAnswer(undefined);
      default:
    }
  }

  /** Something that the page waited for has come. `actor` is the command that made it wait, if one did. */
  noteAnswer(actor: Actor | undefined, places: readonly string[] = []): void {
    if (!this.#hasLatest(actor)) {
      this.#earlierAt = this.#latest.at;
      this.#latest = { actor, at: NEVER, places: new Set() };
    }
    this.#latest.at = performance.now();
    if (actor && this.#latest.places.size < MAX_PLACES) for (const place of places) this.#latest.places.add(place);
  }

  /**
   * Judges the work that is running now, on this stack. Finding the command that began it may take a look-up, and what
   * arrives meanwhile says nothing about this work, so the verdict comes from a function.
   */
  judge(stack: Stack): MayBePages {
    const [now, latest, earlierAt] = [performance.now(), { ...this.#latest }, this.#earlierAt];
    // Code that comes to the same place again after an answer is a loop, as in a queue of jobs that anyone may add to.
    const resumed = stack.callFrames.at(-1);
    const isLoop = resumed !== undefined && latest.places.has(placeOf(resumed));
    return (actor, beganAt, isTimer) => {
      const hasOwnAnswer = latest.at > beganAt && latest.actor !== undefined && haveOneCredit(latest.actor, actor);
      if ((hasOwnAnswer ? earlierAt : latest.at) > beganAt || (hasOwnAnswer && isLoop)) return true;
      // A wait that no answer ended was for a timer or for other work of the page's, such as an idle timeout.
      return now - (hasOwnAnswer && !isTimer ? latest.at : beganAt) > this.#unexplainedWaitMs;
    };
  }

  #hasLatest(actor: Actor | undefined): boolean {
    const latest = this.#latest.actor;
    return latest && actor ? haveOneCredit(latest, actor) : latest === actor;
  }

  #sent(id: string, type: string, stack: Stack | undefined, causeOf: (stack: Stack) => MaybeCause): void {
    const request: Request = { actor: undefined, isData: type === "Fetch" || type === "XHR", places: [] };
    setRecent(this.#requestsById, id, request, MAX_OPEN_REQUESTS);
    const take = (cause: Awaited<MaybeCause>): void => {
      if (!stack || !cause || cause.orPage) return;
      request.actor = cause.actor;
      request.places = stack.callFrames.map(placeOf);
    };
    const cause = stack && causeOf(stack);
    if (cause instanceof Promise) void cause.then(take);
    else take(cause);
  }
}

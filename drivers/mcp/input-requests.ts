import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import {
  type InputRequest,
  type InputRequiredResult,
  inputRequired,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { isObject } from "../../common/json.ts";
import { deferred, ignore } from "../../common/promise-helpers.ts";
import type { Agent, RpcMessage } from "../backend/agent-capabilities.ts";

/** How the work on one request reaches its client. */
export interface ClientChannel {
  ask: Agent["ask"];
  /** The context of the MCP request that is now waiting for the work. */
  context: () => ServerContext;
  signal: AbortSignal;
  /** The work must be refused, for this reason. */
  refuse?: string;
}

interface Question {
  request: RpcMessage;
  answer(response: unknown): void;
}

const KEY = "approval";
const MAX_PENDING = 4096;
const MAX_QUESTIONS = 64;

/** The work on one request, which lasts through the MCP requests that carry its questions and their answers. */
class PendingRequest {
  readonly subject: unknown;
  readonly result: Promise<unknown>;
  readonly #cancel = new AbortController();
  /** The first is with the client, if any is. */
  readonly #questions: Question[] = [];
  #asked = deferred();
  #context: ServerContext;

  constructor(subject: unknown, context: ServerContext, work: (channel: ClientChannel) => Promise<unknown>) {
    this.subject = subject;
    this.#context = context;
    this.result = work({ ask: this.#ask, context: () => this.#context, signal: this.#cancel.signal });
  }

  /** Settles with the next question, or with nothing once there is a result. */
  async next(context: ServerContext): Promise<RpcMessage | undefined> {
    const { signal } = context.mcpReq;
    const cancel = (): void => this.#cancel.abort();
    this.#context = context;
    if (signal.aborted) cancel();
    signal.addEventListener("abort", cancel);
    if (this.#questions.length === 0) this.#asked = deferred();
    const asked = this.#asked.promise.then(() => this.#questions[0]?.request);
    // An MCP request that ends with a question must not cancel the work.
    return Promise.race([this.result.then(ignore, ignore), asked]).finally(() =>
      signal.removeEventListener("abort", cancel),
    );
  }

  answer(response: unknown): void {
    this.#questions.shift()?.answer(response);
  }

  readonly #ask: Agent["ask"] = (request) =>
    new Promise((resolve, reject) => {
      const answer = (response: unknown): void =>
        isObject(response) ? resolve(response) : reject(new Error("the client gave no answer"));
      if (this.#questions.length >= MAX_QUESTIONS) return answer(undefined);
      this.#questions.push({ request, answer });
      this.#asked.resolve();
    });
}

/**
 * Questions in the 2026 revision: a question is the request's result, and the client sends the request again with the
 * answer. The work runs on in between, so that a call is one entry.
 */
export class InputRequests {
  /** A request enters with a question and leaves with its answer, so an answer is used once. The oldest leave when it is full. */
  readonly #pendingByState = new Map<string, PendingRequest>();

  /** `subject` must be the same each time that the request is sent. */
  async run<R>(
    context: ServerContext,
    subject: unknown,
    work: (channel: ClientChannel) => Promise<R>,
  ): Promise<R | InputRequiredResult> {
    const { mcpReq } = context;
    const state = mcpReq.requestState<unknown>();
    const pending = state === undefined ? new PendingRequest(subject, context, work) : this.#take(state);
    if (!pending || !isDeepStrictEqual(pending.subject, subject)) {
      pending?.answer(undefined);
      const refuse = pending
        ? "the approval was asked for another call or other arguments"
        : "its approval is unknown or has been used";
      return work({
        refuse,
        ask: () => Promise.reject(new Error(refuse)),
        context: () => context,
        signal: mcpReq.signal,
      });
    }
    if (state !== undefined) pending.answer(mcpReq.inputResponses?.[KEY]);

    const question = await pending.next(context);
    if (!question) return pending.result as Promise<R>;
    if (this.#pendingByState.size >= MAX_PENDING)
      this.#take(this.#pendingByState.keys().next().value)?.answer(undefined);
    const requestState = randomBytes(24).toString("hex");
    this.#pendingByState.set(requestState, pending);
    return inputRequired({ inputRequests: { [KEY]: question as InputRequest }, requestState });
  }

  #take(state: unknown): PendingRequest | undefined {
    const pending = this.#pendingByState.get(String(state));
    this.#pendingByState.delete(String(state));
    return pending;
  }
}

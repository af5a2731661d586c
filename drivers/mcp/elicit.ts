import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import {
  type CallToolResult,
  type InputRequiredResult,
  inputRequired,
  inputResponse,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { isObject } from "../../common/json.ts";
import { deferred } from "../../common/wait.ts";
import type { Caller, ToolRequest, ToolSource } from "../page-driver.ts";
import type { Answer, Ask } from "../policy/approval.ts";

/** No fields, so that accepting is the one way to say yes. */
const formOf = (message: string) =>
  ({ mode: "form", message, requestedSchema: { type: "object", properties: {} } }) as const;
const answerOf = (action: unknown): Answer =>
  action === "accept" ? "approved" : action === "decline" ? "declined" : "cancelled";

const METHOD_NOT_FOUND = -32601;
const NO_TIMEOUT = 2 ** 31 - 1;
const KEY = "approval";
const MAX_ROUNDS = 4096;

/** A bare `elicitation: {}` means forms. */
export function canElicit(capabilities: unknown): boolean {
  const elicitation = isObject(capabilities) ? capabilities.elicitation : undefined;
  return isObject(elicitation) && (elicitation.form !== undefined || elicitation.url === undefined);
}

/** The 2025 revision: the question goes out on the call's own stream. */
export function askOnStream({ mcpReq }: ServerContext): Ask {
  return (question, signal) =>
    mcpReq.send({ method: "elicitation/create", params: formOf(question) }, { signal, timeout: NO_TIMEOUT }).then(
      ({ action }) => answerOf(action),
      (error: unknown) => (isObject(error) && error.code === METHOD_NOT_FOUND ? "not_asked" : "cancelled"),
    );
}

interface Round {
  asked: Pick<ToolRequest, "tool" | "args"> & { role: string };
  answer: (answer: Answer) => void;
  result: Promise<CallToolResult>;
  cancel: AbortController;
}

/**
 * The 2026 revision: the question is the call's result, and the client sends the call again with the answer. The
 * first call runs on in between, so that both are one entry.
 */
export class Rounds {
  readonly #driver: ToolSource;
  /** A round enters with its question and leaves with its answer, so an answer is used once. The oldest leave when it is full. */
  readonly #roundsByState = new Map<string, Round>();

  constructor(driver: ToolSource) {
    this.#driver = driver;
  }

  call(
    caller: Caller,
    request: ToolRequest,
    context: ServerContext,
    canAsk: boolean,
  ): Promise<CallToolResult | InputRequiredResult> {
    const state = context.mcpReq.requestState<unknown>();
    const asked = { role: caller.role, tool: request.tool, args: request.args };
    if (state !== undefined) return this.#repeated(caller, request, context, this.#take(state), asked);
    if (!canAsk) return this.#driver.call(caller, request);

    const question = deferred<InputRequiredResult>();
    const cancel = new AbortController();
    const onCancel = (): void => cancel.abort();
    if (request.signal?.aborted) onCancel();
    request.signal?.addEventListener("abort", onCancel);
    const ask: Ask = (message) =>
      new Promise((answer) => {
        // This MCP request ends here, which must not cancel the call.
        request.signal?.removeEventListener("abort", onCancel);
        const requestState = randomBytes(24).toString("hex");
        if (this.#roundsByState.size >= MAX_ROUNDS)
          this.#take(this.#roundsByState.keys().next().value)?.answer("cancelled");
        this.#roundsByState.set(requestState, { asked, answer, result, cancel });
        question.resolve(
          inputRequired({ inputRequests: { [KEY]: inputRequired.elicit(formOf(message)) }, requestState }),
        );
      });
    const result: Promise<CallToolResult> = this.#driver.call(caller, { ...request, signal: cancel.signal, ask });
    return Promise.race([result, question.promise]);
  }

  #take(state: unknown): Round | undefined {
    const round = this.#roundsByState.get(String(state));
    this.#roundsByState.delete(String(state));
    return round;
  }

  #repeated(
    caller: Caller,
    request: ToolRequest,
    { mcpReq }: ServerContext,
    round: Round | undefined,
    asked: Round["asked"],
  ): Promise<CallToolResult> {
    if (!round || !isDeepStrictEqual(round.asked, asked)) {
      round?.answer("cancelled");
      const refuse = round
        ? "the approval was asked for another call or other arguments"
        : "its approval is unknown or has been used";
      return this.#driver.call(caller, { ...request, refuse });
    }
    const response = inputResponse(mcpReq.inputResponses, KEY);
    request.signal?.addEventListener("abort", () => round.cancel.abort());
    round.answer(answerOf(response.kind === "elicit" && response.action));
    return round.result;
  }
}

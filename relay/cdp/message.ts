import type { ProtocolMapping } from "devtools-protocol/types/protocol-mapping.js";
import { isObject, type JsonObject, parseJson } from "../../common/json.ts";

type Events = ProtocolMapping.Events;
export type CdpEvent = { [M in keyof Events]: { method: M; params: Events[M][0] } }[keyof Events];

const ID_HEAD = Buffer.from('{"id":');
const METHOD_HEAD = Buffer.from('{"method":"');
const SESSION_TAIL = Buffer.from(',"sessionId":"');
const [QUOTE, COMMA, BRACE, ZERO, LETTER_R] = [0x22, 0x2c, 0x7d, 0x30, 0x72];

function hasAt(bytes: Buffer, offset: number, expected: Buffer): boolean {
  for (let i = 0; i < expected.length; i++) if (bytes[offset + i] !== expected[i]) return false;
  return true;
}

/**
 * A message from Chromium, routed without a parse: it writes `id` or `method` first and `sessionId` last. Nothing
 * promises that order, so a message of any other shape is parsed and put into it.
 */
export class Message {
  readonly bytes: Buffer;
  readonly id: number | undefined;
  readonly method: string | undefined;
  readonly sessionId: string | undefined;
  /** A reply has a comma at this offset, after its id. */
  readonly #afterId: number;
  /** The offset of the comma before its session. */
  readonly #tail: number;
  #parsed: JsonObject | undefined;

  private constructor(bytes: Buffer, id: number | undefined, method: string | undefined, afterId: number) {
    this.bytes = bytes;
    this.id = id;
    this.method = method;
    this.#afterId = afterId;
    const end = bytes.length - 2;
    let start = end;
    if (bytes[end] === QUOTE) while (start > 0 && bytes[start - 1] !== QUOTE) start--;
    this.#tail = start - SESSION_TAIL.length;
    const hasSession = start < end && hasAt(bytes, this.#tail, SESSION_TAIL);
    this.sessionId = hasSession ? bytes.toString("utf8", start, end) : undefined;
  }

  static read(bytes: Buffer): Message | undefined {
    const quick = Message.#peek(bytes);
    // With no session at its end, it is the root's or its keys are in another order. The root's are rare.
    if (quick?.sessionId !== undefined) return quick;
    const parsed = parseJson(bytes.toString());
    if (!isObject(parsed)) return undefined;
    const { id, method, sessionId, ...rest } = parsed;
    return Message.#peek(Buffer.from(JSON.stringify({ id, method, ...rest, sessionId })));
  }

  static #peek(bytes: Buffer): Message | undefined {
    if (hasAt(bytes, 0, METHOD_HEAD)) {
      const method = bytes.toString("latin1", METHOD_HEAD.length, bytes.indexOf(QUOTE, METHOD_HEAD.length));
      return new Message(bytes, undefined, method, 0);
    }
    if (!hasAt(bytes, 0, ID_HEAD)) return undefined;
    let id = 0;
    let offset = ID_HEAD.length;
    for (let digit = (bytes[offset] ?? 0) - ZERO; digit >= 0 && digit <= 9; digit = (bytes[++offset] ?? 0) - ZERO) {
      id = id * 10 + digit;
    }
    return bytes[offset] === COMMA ? new Message(bytes, id, undefined, offset) : undefined;
  }

  /** Whether a reply has a `result` and not an `error`. */
  get ok(): boolean {
    return this.bytes[this.#afterId + 2] === LETTER_R;
  }

  get json(): JsonObject {
    if (!this.#parsed) {
      const parsed = parseJson(this.bytes.toString());
      this.#parsed = isObject(parsed) ? parsed : {};
    }
    return this.#parsed;
  }

  get event(): CdpEvent {
    return this.json as CdpEvent;
  }

  get result(): JsonObject {
    return isObject(this.json.result) ? this.json.result : {};
  }

  get error(): string {
    return isObject(this.json.error) ? String(this.json.error.message) : "";
  }

  /**
   * The bytes as a client should get them: under its own id, and with no session when that is the one standing in
   * for its socket. Rewrites in place, so `json` must be read before this or not at all.
   */
  forClient(id: number | undefined, dropSession: boolean): Buffer {
    let { bytes } = this;
    if (dropSession && this.sessionId !== undefined) {
      bytes[this.#tail] = BRACE;
      bytes = bytes.subarray(0, this.#tail + 1);
    }
    if (id === undefined) return bytes;
    const head = `{"id":${id}`;
    const start = this.#afterId - head.length;
    if (start < 0) return Buffer.concat([Buffer.from(head), bytes.subarray(this.#afterId)]);
    bytes.write(head, start, "latin1");
    return bytes.subarray(start);
  }
}

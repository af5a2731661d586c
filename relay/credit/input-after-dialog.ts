import { type JsonObject, mapStrings } from "../../common/json.ts";
import { TYPED_KEYS } from "../../protocol/known-tools.ts";
import { type Typing, typingOf } from "../privacy/classify-keystroke.ts";
import type { Command } from "./logged-command.ts";
import type { OpenCall } from "./open-call.ts";

/** Keys typed one at a time follow each other far sooner than this. */
const PAUSE_MS = 1000;

/** How far a call has got with the text in its arguments. */
class TypingProgress {
  /** What is left to type. `undefined` once it has typed something that its arguments do not have. */
  #rest: string | undefined = "";
  #submits: boolean;
  #heldKey: string | undefined;

  constructor(args: JsonObject) {
    mapStrings(args, (text, key) => (TYPED_KEYS.has(key) ? (this.#rest += text) : text));
    this.#submits = args.submit === true;
  }

  get isKnown(): boolean {
    return this.#rest !== undefined;
  }

  /** Moves on if the call still had this to type. */
  takes({ text, key, release }: Typing): boolean {
    if (release) {
      const wasHeld = key === this.#heldKey;
      if (wasHeld) this.#heldKey = undefined;
      return wasHeld;
    }
    const typed = key === "Enter" ? "\n" : text;
    const at = typed === "" ? -1 : (this.#rest?.indexOf(typed) ?? -1);
    if (at >= 0) this.#rest = this.#rest?.slice(at + typed.length);
    else if (key === "Enter" && this.#submits) this.#submits = false;
    else return false;
    this.#heldKey = key;
    return true;
  }

  /** This is called for typing that is certainly the call's own. */
  note(typing: Typing): void {
    if (this.takes(typing) || typing.release) return;
    this.#heldKey = typing.key;
    if (typing.text !== "") this.#rest = undefined;
  }
}

/**
 * A call whose input opens a dialog returns with that input unanswered. If it had more to type, that runs once the
 * dialog is closed, while another call is open. So it stays a candidate for its connection's input until that is over.
 */
export class InputAfterDialog {
  readonly #progressByCall = new WeakMap<OpenCall, TypingProgress>();
  /** `during` are the calls that closed the dialog. `typedAt` is when the call was last known to be typing. */
  #state: { call: OpenCall; during: readonly OpenCall[]; typedAt: number } | undefined;

  answered(command: Command, open: readonly OpenCall[]): void {
    const [call] = command.calls;
    if (command.method.startsWith("Input.") && call?.ended && !command.isShared)
      this.#state = { call, during: open, typedAt: performance.now() };
  }

  candidates(method: string, params: JsonObject, open: readonly OpenCall[]): readonly OpenCall[] {
    if (!method.startsWith("Input.")) return open;
    const typing = typingOf(method, params);
    const outlived = this.#stillTyping(typing, open);
    if (outlived) return open.length > 0 ? [outlived, ...open].sort((a, b) => a.entry.seq - b.entry.seq) : open;
    const [call] = open;
    if (typing && call && open.length === 1) this.#progressOf(call).note(typing);
    return open;
  }

  /** The call that has ended, if this input may be its own. */
  #stillTyping(typing: Typing | undefined, open: readonly OpenCall[]): OpenCall | undefined {
    const state = this.#state;
    if (!state) return undefined;
    const { call, during } = state;
    const [now, progress] = [performance.now(), this.#progressOf(call)];
    const isClosingDialog = during.some(({ ended }) => !ended);
    if (!isClosingDialog && now - state.typedAt > PAUSE_MS) return (this.#state = undefined);
    // A later call's keys must not keep the share alive.
    const isNoOthers = open.every((other) => during.includes(other) || !other.request.acts);
    const isOwn = typing !== undefined && (progress.isKnown ? progress.takes(typing) : isNoOthers);
    if (isOwn) state.typedAt = now;
    return isOwn || isClosingDialog || (typing && !progress.isKnown) ? call : undefined;
  }

  #progressOf(call: OpenCall): TypingProgress {
    const progress = this.#progressByCall.get(call) ?? new TypingProgress(call.request.args);
    this.#progressByCall.set(call, progress);
    return progress;
  }
}

import type { Protocol } from "devtools-protocol";
import type { Reason } from "../../protocol/log-line-schemas.ts";
import type { Message } from "./message.ts";

/** Why a command will never be answered. */
export type Loss = Extract<Reason, "tab_closed" | "disconnected" | "crashed" | "interrupted">;

/** Someone who sees some of a browser's contexts. `undefined` is a context that is not known. */
export interface Viewer {
  seesContext(id: string | undefined): boolean;
}

/** Whoever a session's events go to. Sessions attached through a session belong to the same owner. */
export interface SessionOwner {
  /** The relay's own sessions have no viewer, and see every context. */
  readonly viewer?: Viewer | undefined;
  onEvent(session: SessionState, message: Message): void;
  /** The session and its unanswered commands are gone. */
  onEnded?(session: SessionState): void;
}

export class SessionState {
  readonly id: string | undefined;
  readonly parent: SessionState | undefined;
  readonly target: Protocol.Target.TargetInfo | undefined;
  readonly children = new Set<SessionState>();
  /** The relay's ids of the commands that await an answer here. */
  readonly pending = new Set<number>();
  owner: SessionOwner | undefined;
  /** This is a browser session that has asked to be attached to each new tab. */
  attachesToTabs = false;
  /** Why it has ended, once it has. */
  ended: Loss | undefined;

  constructor(id?: string, parent?: SessionState, target?: Protocol.Target.TargetInfo) {
    this.id = id;
    this.parent = parent;
    this.target = target;
    this.owner = parent?.owner;
    parent?.children.add(this);
  }

  get isBrowser(): boolean {
    return this.target === undefined || this.target.type === "browser";
  }
}

import { ignore } from "../common/promise-helpers.ts";
import { type Agent, silentAgent } from "./backend/agent-capabilities.ts";
import { type Backend, type BackendSession, Refusal } from "./backend/backend-interface.ts";

export interface Lease {
  session: Promise<BackendSession>;
  /** The call or listing that took the lease is over. */
  done(): void;
  /** Drops the session, opened or still opening. Settles once an open one has stopped working. */
  abort(): Promise<void>;
}

interface Slot {
  opening: Promise<BackendSession>;
  session?: BackendSession;
  leases: number;
  idle?: NodeJS.Timeout;
}

/** In a caller's id, between its MCP connection and its name behind that gateway. */
export const GATEWAY_SEPARATOR = "\n";
const MAX_SESSIONS = 256;

/** One session with the wrapped server for each caller. */
export class SessionPool {
  readonly #backend: Backend;
  readonly #idleMs: number;
  /** A caller enters with its first request, and leaves when it says so, sits idle, times out or loses its server. */
  readonly #slotsByCaller = new Map<string, Slot>();

  constructor(backend: Backend, idleMs: number) {
    this.#backend = backend;
    this.#idleMs = idleMs;
  }

  lease(agent: Agent): Lease {
    const { id: caller } = agent;
    const known = this.#slotsByCaller.get(caller);
    const slot = known && !known.session?.ended ? known : this.#open(agent);
    slot.leases++;
    clearTimeout(slot.idle);
    return {
      session: slot.opening,
      abort: () => this.#drop(caller, slot, "abort"),
      done: () => {
        if (--slot.leases > 0) return;
        if (this.#slotsByCaller.get(caller) !== slot) return void this.#drop(caller, slot, "release");
        slot.idle = setTimeout(() => void this.#drop(caller, slot, "release"), this.#idleMs).unref();
      },
    };
  }

  /** Calls still running keep the session until they end, so that their entries end when their work does. */
  leave(connection: string): void {
    for (const [caller, slot] of this.#slotsByCaller) {
      if (caller.split(GATEWAY_SEPARATOR)[0] !== connection) continue;
      this.#slotsByCaller.delete(caller);
      if (slot.leases === 0) void this.#drop(caller, slot, "release");
    }
  }

  /** Passes a notification on, if the caller has a session. */
  tell(caller: string, method: string): void {
    this.#slotsByCaller
      .get(caller)
      ?.session?.pass({ method }, { agent: silentAgent(caller) })
      .catch(ignore);
  }

  close(): Promise<void> {
    for (const slot of this.#slotsByCaller.values()) clearTimeout(slot.idle);
    this.#slotsByCaller.clear();
    return this.#backend.close();
  }

  #open(agent: Agent): Slot {
    const { id: caller } = agent;
    clearTimeout(this.#slotsByCaller.get(caller)?.idle);
    this.#slotsByCaller.delete(caller);
    if (this.#slotsByCaller.size >= MAX_SESSIONS) {
      const refusal = Promise.reject(new Refusal(`${MAX_SESSIONS} callers have a session already`));
      refusal.catch(ignore);
      return { opening: refusal, leases: 0 };
    }
    const slot: Slot = { opening: this.#backend.open(agent), leases: 0 };
    slot.opening.then(
      (session) => Object.assign(slot, { session }),
      () => this.#forget(caller, slot),
    );
    this.#slotsByCaller.set(caller, slot);
    return slot;
  }

  #forget(caller: string, slot: Slot): void {
    clearTimeout(slot.idle);
    if (this.#slotsByCaller.get(caller) === slot) this.#slotsByCaller.delete(caller);
  }

  async #drop(caller: string, slot: Slot, how: "abort" | "release"): Promise<void> {
    this.#forget(caller, slot);
    const closing = slot.opening.then((session) => session[how]()).catch(ignore);
    if (slot.session) await closing;
  }
}

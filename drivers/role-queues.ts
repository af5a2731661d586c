import { ignore, within } from "../common/wait.ts";
import type { BrowserClient } from "../protocol/client.ts";
import { Refusal } from "./backend/backend.ts";
import type { Brackets } from "./brackets.ts";
import type { Sessions } from "./sessions.ts";

const CLOSE_MS = 5000;

/** One CDP user: its wrapped server's sessions, and its calls. */
export interface Lane {
  sessions: Sessions;
  brackets: Brackets;
  user: string;
  relay: Pick<BrowserClient, "activate" | "tabs" | "preview" | "op">;
}

/** What all lanes share, and what outlasts them. */
export interface Shared {
  reset(): Promise<void>;
  close(): Promise<void>;
}

/** Gives all roles one lane, or with `maxRoles` each role its own. */
export class RoleQueues {
  readonly #create: (role: string | undefined) => Promise<Lane>;
  readonly #shared: Shared | undefined;
  readonly #maxRoles: number | undefined;
  /** A role keeps its lane, and so its tabs and cookies, until a reset. */
  readonly #lanesByRole = new Map<string | undefined, Promise<Lane>>();

  constructor(create: (role: string | undefined) => Promise<Lane>, maxRoles?: number, shared?: Shared) {
    this.#shared = shared;
    this.#create = create;
    this.#maxRoles = maxRoles;
  }

  async of(role: string): Promise<Lane> {
    const key = this.#maxRoles === undefined ? undefined : role;
    let lane = this.#lanesByRole.get(key);
    if (lane) return lane;
    if (this.#lanesByRole.size >= (this.#maxRoles ?? 1)) {
      throw new Refusal(`${this.#maxRoles} roles have a browser context already, which is the limit (--max-roles)`);
    }
    lane = this.#create(key);
    this.#lanesByRole.set(key, lane);
    lane.catch(() => this.#lanesByRole.get(key) === lane && this.#lanesByRole.delete(key));
    return lane;
  }

  forEach(act: (lane: Lane) => void): void {
    for (const lane of this.#lanesByRole.values()) lane.then(act, ignore);
  }

  /** The relay has been reset, so every lane's address is of no more use. With `stale`, unless that is known already. */
  async reset(stale?: Lane): Promise<void> {
    const current = (): Promise<unknown[]> =>
      Promise.all([...this.#lanesByRole.values()].map((lane) => lane.catch(ignore)));
    if (stale && !(await current()).includes(stale)) return;
    await this.#closeLanes();
    await this.#shared?.reset();
  }

  async close(): Promise<void> {
    // Stopping the shared server first lets it finish its files, and ends its sessions.
    await this.#shared?.close();
    await this.#closeLanes();
  }

  async #closeLanes(): Promise<void> {
    const lanes = [...this.#lanesByRole.values()];
    this.#lanesByRole.clear();
    // One that is still being made waits for the relay, which may be waiting for this.
    const closing = lanes.map((lane) => lane.then(({ sessions }) => sessions.close(), ignore));
    await within(CLOSE_MS, Promise.all(closing), undefined);
  }
}

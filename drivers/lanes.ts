import { ignore } from "../common/wait.ts";
import type { BrowserClient } from "../protocol/client.ts";
import { Refusal } from "./backend/backend.ts";
import type { Brackets } from "./brackets.ts";
import type { Sessions } from "./sessions.ts";

/** One CDP user: its wrapped server's sessions, and its calls. */
export interface Lane {
  sessions: Sessions;
  brackets: Brackets;
  user: string;
  relay: Pick<BrowserClient, "activate" | "tabs" | "preview">;
}

/** Gives all roles one lane, or with `maxRoles` each role its own. */
export class Lanes {
  readonly #create: (role: string | undefined) => Promise<Lane>;
  readonly #maxRoles: number | undefined;
  /** A role keeps its lane, and so its tabs and cookies, for the whole run. */
  readonly #lanesByRole = new Map<string | undefined, Promise<Lane>>();

  constructor(create: (role: string | undefined) => Promise<Lane>, maxRoles?: number) {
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
    lane.catch(() => this.#lanesByRole.delete(key));
    return lane;
  }

  forEach(act: (lane: Lane) => void): void {
    for (const lane of this.#lanesByRole.values()) lane.then(act, ignore);
  }

  async close(): Promise<void> {
    await Promise.all(
      [...this.#lanesByRole.values()].map((lane) => lane.then(({ sessions }) => sessions.close(), ignore)),
    );
  }
}

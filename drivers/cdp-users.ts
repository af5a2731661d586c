import { ignore, within } from "../common/promise-helpers.ts";
import type { BrowserClient } from "../protocol/client.ts";
import { Refusal } from "./backend/backend-interface.ts";
import type { CallBeginEnd } from "./call-begin-end.ts";
import type { SessionPool } from "./session-pool.ts";

const CLOSE_MS = 5000;

/** One CDP user: its wrapped server's sessions, and its calls. */
export interface CdpUser {
  sessions: SessionPool;
  brackets: CallBeginEnd;
  user: string;
  relay: Pick<BrowserClient, "activate" | "tabs" | "preview" | "op">;
}

/** The MCP server process that all users share. It outlasts them. */
export interface SharedServer {
  reset(): Promise<void>;
  close(): Promise<void>;
}

/** The driver's CDP users. All roles share one, or with `maxRoles` each role has its own. */
export class CdpUsers {
  readonly #create: (role: string | undefined) => Promise<CdpUser>;
  readonly #shared: SharedServer | undefined;
  readonly #maxRoles: number | undefined;
  /** A role keeps its user, and so its tabs and cookies, until a reset. */
  readonly #usersByRole = new Map<string | undefined, Promise<CdpUser>>();

  constructor(create: (role: string | undefined) => Promise<CdpUser>, maxRoles?: number, shared?: SharedServer) {
    this.#shared = shared;
    this.#create = create;
    this.#maxRoles = maxRoles;
  }

  async of(role: string): Promise<CdpUser> {
    const key = this.#maxRoles === undefined ? undefined : role;
    let cdpUser = this.#usersByRole.get(key);
    if (cdpUser) return cdpUser;
    if (this.#usersByRole.size >= (this.#maxRoles ?? 1)) {
      throw new Refusal(`${this.#maxRoles} roles have a browser context already, which is the limit (--max-roles)`);
    }
    cdpUser = this.#create(key);
    this.#usersByRole.set(key, cdpUser);
    cdpUser.catch(() => this.#usersByRole.get(key) === cdpUser && this.#usersByRole.delete(key));
    return cdpUser;
  }

  forEach(act: (cdpUser: CdpUser) => void): void {
    for (const cdpUser of this.#usersByRole.values()) cdpUser.then(act, ignore);
  }

  /** The relay has been reset, so every user's address is void. Does nothing if `stale` has been dropped already. */
  async reset(stale?: CdpUser): Promise<void> {
    const current = (): Promise<unknown[]> =>
      Promise.all([...this.#usersByRole.values()].map((cdpUser) => cdpUser.catch(ignore)));
    if (stale && !(await current()).includes(stale)) return;
    await this.#closeUsers();
    await this.#shared?.reset();
  }

  async close(): Promise<void> {
    // Stopping the shared server first lets it finish its files, and ends its sessions.
    await this.#shared?.close();
    await this.#closeUsers();
  }

  async #closeUsers(): Promise<void> {
    const users = [...this.#usersByRole.values()];
    this.#usersByRole.clear();
    // A user that is still being made waits for the relay, which may be waiting for this.
    const closing = users.map((cdpUser) => cdpUser.then(({ sessions }) => sessions.close(), ignore));
    await within(CLOSE_MS, Promise.all(closing), undefined);
  }
}

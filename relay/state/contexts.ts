import { EventEmitter } from "node:events";
import { setRecent } from "../../common/recent-set.ts";
import { ignore } from "../../common/promise-helpers.ts";
import { OpError } from "../../protocol/errors.ts";
import type { CdpConnection } from "../cdp/cdp-connection.ts";

/** A named browser context: one that the harness leased, an isolated user's, or one that a client made. */
export interface Lease {
  readonly id: string;
  readonly label: string;
  /** The CDP user who made it. The harness's own have none, and are hidden from users without a grant. */
  readonly maker: string | undefined;
  readonly grants: Set<string>;
  /** The relay made it, and so sees to its downloads. */
  readonly isOurs: boolean;
}

export const AGENT_PREFIX = "agent-";
const MAX_LABEL = 40;
const MAX_LEASES = 2048;

/** A browser's contexts other than the default one. */
export class BrowserContextRegistry extends EventEmitter<{ leased: [lease: Lease]; ended: [lease: Lease] }> {
  readonly #link: CdpConnection;
  /** A context enters when it is made, and leaves when it is disposed of. */
  readonly #leasesById = new Map<string, Lease>();
  /** A closing target may be reported after its context has gone. */
  readonly #endedById = new Map<string, Lease>();
  readonly #makingByLabel = new Map<string, Promise<Lease>>();
  #lastNumber = 0;

  constructor(link: CdpConnection) {
    super();
    this.#link = link;
  }

  all(): Lease[] {
    return [...this.#leasesById.values()];
  }

  byId(id: string | undefined): Lease | undefined {
    return this.#leasesById.get(id ?? "");
  }

  /** Finds a lease even after it has ended. */
  everById(id: string | undefined): Lease | undefined {
    return this.byId(id) ?? this.#endedById.get(id ?? "");
  }

  byLabel(label: string): Lease | undefined {
    return this.all().find((lease) => lease.label === label);
  }

  /** Gives the lease that has this label, and makes it if there is none. */
  async lease(label: string, maker?: string): Promise<Lease> {
    const known = this.byLabel(label) ?? this.#makingByLabel.get(label);
    if (known) return known;
    if (this.#leasesById.size + this.#makingByLabel.size >= MAX_LEASES)
      throw new OpError("limit_exceeded", `there are ${MAX_LEASES} contexts already`);
    const making = this.#link
      .call(this.#link.root, "Target.createBrowserContext", { disposeOnDetach: true })
      .then(({ browserContextId }) => this.#add(browserContextId, label, maker, true))
      .finally(() => this.#makingByLabel.delete(label));
    this.#makingByLabel.set(label, making);
    return making;
  }

  leaseFor(user: string): Promise<Lease> {
    return this.lease(this.#labelFor(user), user);
  }

  /** A client has made a context over CDP. */
  adopt(id: string, user: string): void {
    this.#add(id, this.#labelFor(user), user, false);
  }

  forget(id: string): void {
    const lease = this.#leasesById.get(id);
    if (!lease) return;
    this.#leasesById.delete(id);
    setRecent(this.#endedById, id, lease, MAX_LEASES);
    this.emit("ended", lease);
  }

  /** A context may go with the client that made it, and Chromium does not say so. */
  async prune(): Promise<void> {
    const known = this.all();
    if (known.every(({ isOurs }) => isOurs)) return;
    const left = await this.#link.call(this.#link.root, "Target.getBrowserContexts").catch(ignore);
    for (const { id } of known) if (left?.browserContextIds.includes(id) === false) this.forget(id);
  }

  #add(id: string, label: string, maker: string | undefined, isOurs: boolean): Lease {
    const lease = { id, label, maker, isOurs, grants: new Set(maker === undefined ? [] : [maker]) };
    this.#leasesById.set(id, lease);
    this.emit("leased", lease);
    return lease;
  }

  #labelFor(user: string): string {
    const ending = `-${++this.#lastNumber}`;
    const name = AGENT_PREFIX + user.toLowerCase().replace(/[^a-z0-9]/g, "-");
    const label = name.slice(0, MAX_LABEL - ending.length) + ending;
    return this.byLabel(label) ? this.#labelFor(user) : label;
  }
}

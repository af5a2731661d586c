import type { CdpConnection } from "../cdp/cdp-connection.ts";
import type { SessionState } from "../cdp/session-state.ts";
import type { WatcherScript } from "./watcher.ts";

/** What it takes to put a question to the watchers of a top-level page. */
export interface Page {
  readonly id: string;
  readonly session: SessionState;
  readonly link: CdpConnection;
  readonly script: WatcherScript;
  readonly worlds: IsolatedWorlds;
}

/** The watcher's isolated world in one frame. */
export interface World {
  session: SessionState;
  contextId: number;
  uniqueContextId: string;
}

/** A tab's worlds. A frame that moves between processes has one in each for a moment, reported in either order. */
export class IsolatedWorlds {
  /** A world enters when Chromium creates it, and leaves with its document. */
  readonly #worldsByFrame = new Map<string, World[]>();

  get size(): number {
    return this.#worldsByFrame.size;
  }

  of(frameId: string): World | undefined {
    const worlds = this.#worldsByFrame.get(frameId);
    return worlds?.find(({ session }) => session.target?.targetId === frameId) ?? worlds?.at(-1);
  }

  has(session: SessionState, contextId: number): boolean {
    return [...this.#worldsByFrame.values()]
      .flat()
      .some((world) => world.session === session && world.contextId === contextId);
  }

  /** One for each frame. */
  all(): World[] {
    return [...this.#worldsByFrame.keys()].flatMap((frameId) => this.of(frameId) ?? []);
  }

  add(frameId: string, world: World): void {
    const elsewhere = this.#worldsByFrame.get(frameId)?.filter(({ session }) => session !== world.session) ?? [];
    this.#worldsByFrame.set(frameId, [...elsewhere, world]);
  }

  /** Removes one of a session's worlds, or all of them. Gives those removed. */
  remove(session: SessionState, uniqueContextId?: string): World[] {
    const isGone = (world: World): boolean =>
      world.session === session && (!uniqueContextId || world.uniqueContextId === uniqueContextId);
    return [...this.#worldsByFrame].flatMap(([frameId, worlds]) => {
      const left = worlds.filter((world) => !isGone(world));
      if (left.length > 0) this.#worldsByFrame.set(frameId, left);
      else this.#worldsByFrame.delete(frameId);
      return worlds.filter(isGone);
    });
  }
}

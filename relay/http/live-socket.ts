import type { WebSocket } from "ws";
import { messageOf } from "../../common/errors.ts";
import { isObject, nestsDeeperThan, parseJson } from "../../common/json.ts";
import { ignore } from "../../common/promise-helpers.ts";
import {
  type FromLive,
  LIVE_PATH,
  type LiveState,
  type LiveTab,
  type ToLive,
} from "../../protocol/live-page-messages.ts";
import type { RelayRuntime } from "../runtime/runtime.ts";
import { type Audience, Screencast } from "../evidence/screencast.ts";
import { handOverTab, listPrivateTabs } from "../tabs/private-tabs.ts";
import type { Tab } from "../tabs/tab.ts";

/** Who made the latest take-over from a page. A session that reloads its page still holds the controls. */
type Holder = { session: string; entry: number };

const TICK_MS = 250;
const MAX_UNSENT_BYTES = 8 * 1024 * 1024;
const BY_HAND =
  /^(Input\.(dispatch(Mouse|Key)Event|insertText|imeSetComposition)|Page\.(handleJavaScriptDialog|navigate|reload))$/;

const isAddress = (text: string): boolean => /^\w+:\/\//.test(text) && URL.canParse(text);

/** One person's page at /live: tells it the state, shows it a tab, and takes its input. */
export class LiveSocket implements Audience {
  readonly #socket: WebSocket;
  readonly #runtime: RelayRuntime;
  readonly #session: string;
  readonly #holder: Holder;
  /** The tab that the person chose. Until they do, the picture follows the agent. */
  #wanted: string | undefined;
  #shown: Tab | undefined;
  #privateTabs: LiveTab[] | undefined;
  #told = "";
  /** While the page has yet to draw the last picture, a newer one waits here and any in between is dropped. */
  #drawing: { next?: Buffer } | undefined;
  #heardAt = performance.now();

  constructor(socket: WebSocket, runtime: RelayRuntime, session: string, holder: Holder) {
    this.#socket = socket;
    this.#runtime = runtime;
    this.#session = session;
    this.#holder = holder;
  }

  start(): void {
    const { person, browser, limits } = this.#runtime;
    const socket = this.#socket;
    const tell = (): void => this.#tell();
    let ticks = 0;
    const timer = setInterval(() => {
      if (performance.now() - this.#heardAt > limits.holderMs || socket.bufferedAmount > MAX_UNSENT_BYTES)
        return socket.terminate();
      // Titles and private tabs have to be asked for, so that is done with the ping and not at every tick.
      if (ticks++ % Math.ceil(limits.livePingMs / TICK_MS) === 0) void this.#askAround().catch(ignore);
      tell();
    }, TICK_MS).unref();
    const heard = (): void => {
      this.#heardAt = performance.now();
      if (this.isEager()) person.stay();
    };
    person.watchers++;
    person.on("changed", tell);
    socket.on("pong", heard);
    socket.on("message", (bytes: Buffer) => {
      heard();
      const message = parseJson(bytes.toString());
      if (isObject(message))
        this.#obey(message as ToLive).catch((error: unknown) => this.#send({ error: messageOf(error) }));
    });
    socket.on("close", () => {
      clearInterval(timer);
      person.watchers--;
      person.off("changed", tell);
      if (this.#shown) Screencast.of(this.#shown).leave(this);
    });
    browser.running().then(tell, ignore);
  }

  isEager(): boolean {
    return this.#holder.session === this.#session && this.#holder.entry === this.#runtime.person.held;
  }

  show(picture: Buffer): void {
    if (this.#drawing) return void (this.#drawing.next = picture);
    this.#drawing = {};
    this.#tell();
    this.#socket.send(picture);
  }

  async #obey(message: ToLive): Promise<void> {
    const { person, browser, limits } = this.#runtime;
    const live = browser.current;
    const client = live && this.isEager() ? person.clientOn(live) : undefined;
    switch (message.is) {
      case "shown": {
        const { next } = this.#drawing ?? {};
        this.#drawing = undefined;
        return next && this.show(next);
      }
      case "take":
        Object.assign(this.#holder, { entry: person.take(limits.holderMs / 1000), session: this.#session });
        return this.#obey({ is: "choose", tab: this.#shown?.id ?? "" });
      case "release":
        if (this.isEager()) await person.release();
        this.#wanted = undefined;
        return undefined;
      case "choose":
        this.#wanted = message.tab;
        this.#tell();
        if (this.#shown) await client?.send("Target.activateTarget", { targetId: this.#shown.id });
        return undefined;
      case "hand":
        if (live && this.#privateTabs?.some(({ id }) => id === message.tab)) await handOverTab(live.link, message.tab);
        return this.#askAround();
      case "answer":
        // A call for help is answered with yes by handing back, and in no other way.
        if (message.yes === true && person.asks.some(({ entry, kind }) => entry === message.entry && kind === "help"))
          return undefined;
        return person.answer(message.entry, message.yes === true);
      case "input": {
        if (!client || !this.#shown || !BY_HAND.test(message.method)) return undefined;
        if (!isObject(message.params) || nestsDeeperThan(message.params, limits.nesting))
          throw new Error("that input cannot be read");
        // A navigation goes on record even when it fails, and a person may take the address box for a search box.
        if (message.method === "Page.navigate" && !isAddress(String(message.params.url)))
          throw new Error("that is not a web address, so it was neither opened nor recorded");
        const sent = client.send(message.method as "Page.navigate", message.params as never, this.#shown.session);
        // Input that closes its tab or opens a dialog goes unanswered.
        return message.method === "Page.navigate" ? sent.then(ignore) : sent.then(ignore, ignore);
      }
      default:
        throw new Error("the page sent a message that this tabtrail does not know");
    }
  }

  async #askAround(): Promise<void> {
    const { tabs, link } = this.#runtime.browser.current ?? {};
    this.#socket.ping();
    await tabs?.readTitles();
    this.#privateTabs = (link && (await listPrivateTabs(link)))
      ?.filter(({ url }) => !URL.parse(url)?.pathname.replace(/\/+$/, "").endsWith(LIVE_PATH))
      .map(({ targetId: id, title, url }) => ({ id, title, url }));
    this.#tell();
  }

  #tell(): void {
    if (this.#socket.readyState !== this.#socket.OPEN) return;
    const { person, browser, limits } = this.#runtime;
    const tabs = browser.current?.tabs;
    const chosen = tabs?.all().find(({ id }) => id === this.#wanted) ?? tabs?.front();
    if (chosen !== this.#shown) {
      if (this.#shown) Screencast.of(this.#shown).leave(this);
      this.#shown = chosen;
      if (this.#drawing) this.#drawing = {};
      if (chosen) Screencast.of(chosen).join(this);
    }
    const state: LiveState = {
      tabs: tabs?.all().map(({ id, title, url }) => ({ id, title, url })) ?? [],
      privateTabs: this.#privateTabs,
      chosen: chosen?.id,
      viewport: chosen && Screencast.of(chosen).viewport,
      dialog: chosen?.dialog,
      holder: person.held === undefined ? "nobody" : this.isEager() ? "you" : "another",
      idleS: limits.holderMs / 1000,
      asks: person.asks,
    };
    const text = JSON.stringify({ state } satisfies FromLive);
    if (text !== this.#told) this.#socket.send(text);
    this.#told = text;
  }

  #send(message: FromLive): void {
    this.#socket.send(JSON.stringify(message));
  }
}

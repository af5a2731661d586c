import { type FromLive, KEY_PARAMETER, type ToLive } from "../../../../protocol/live-page-messages.ts";

const STORED = "tabtrail-session";
const RECONNECT_MS = 1000;
export const BASE = location.pathname.replace(/\/+$/, "");

export const bearing = (token: string): RequestInit => ({ headers: { authorization: `Bearer ${token}` } });

/** Trades a link's key or the control token for a session, which this tab alone then has. */
export async function signIn(token: string): Promise<string | undefined> {
  const response = await fetch(`${BASE}/session`, { ...bearing(token), method: "POST" });
  if (!response.ok) return undefined;
  const { session } = (await response.json()) as { session: string };
  sessionStorage.setItem(STORED, session);
  return session;
}

export async function openingSession(): Promise<string | undefined> {
  const key = new URLSearchParams(location.search).get(KEY_PARAMETER);
  history.replaceState(null, "", BASE);
  return (key && (await signIn(key))) || (sessionStorage.getItem(STORED) ?? undefined);
}

export interface Listener {
  /** `undefined` says that the connection is lost. */
  onMessage(message: FromLive | undefined): void;
  onPicture(picture: ImageBitmap): void;
}

/** The socket to the relay. It connects again when it is lost. */
export class LiveConnection {
  readonly #session: string;
  readonly #listener: Listener;
  #socket: WebSocket | undefined;

  constructor(session: string, listener: Listener) {
    this.#session = session;
    this.#listener = listener;
    this.#connect();
  }

  readonly send = (message: ToLive): void => {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  };

  close(): void {
    const socket = this.#socket;
    this.#socket = undefined;
    socket?.close();
  }

  #connect(): void {
    const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}${BASE}/socket`, this.#session);
    this.#socket = socket;
    socket.addEventListener("message", ({ data }: MessageEvent<Blob | string>) => {
      if (typeof data === "string") return this.#listener.onMessage(JSON.parse(data) as FromLive);
      const drawn = createImageBitmap(data).then((picture) => this.#listener.onPicture(picture));
      void drawn.finally(() => this.send({ is: "shown" }));
    });
    socket.addEventListener("close", () => {
      if (this.#socket !== socket) return;
      this.#listener.onMessage(undefined);
      setTimeout(() => this.#socket === socket && this.#connect(), RECONNECT_MS);
    });
  }
}

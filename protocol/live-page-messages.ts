// What the page at /live and the relay tell each other over its socket. A picture is a binary message, in JPEG.
import type { JsonObject } from "../common/json.ts";
import type { OpenDialog } from "./browser-state-schemas.ts";

export const LIVE_PATH = "/live";
/** The name of a link's key in its query. */
export const KEY_PARAMETER = "key";

export interface LiveTab {
  id: string;
  title: string;
  url: string;
}

export interface LiveAsk {
  entry: number;
  role: string;
  kind: "help" | "approval";
  text: string;
}

export interface LiveState {
  tabs: LiveTab[];
  /** The person's own tabs, which they may hand to the agent. Absent unless the browser is theirs. */
  privateTabs?: LiveTab[] | undefined;
  chosen: string | undefined;
  /** The chosen tab's size, in CSS pixels. */
  viewport: { width: number; height: number } | undefined;
  dialog: OpenDialog | undefined;
  holder: "nobody" | "you" | "another";
  /** How long a holder who has vanished keeps the controls. */
  idleS: number;
  asks: LiveAsk[];
}

export type FromLive = { state: LiveState } | { error: string };

export type ToLive =
  | { is: "shown" | "take" | "release" }
  | { is: "choose" | "hand"; tab: string }
  | { is: "answer"; entry: number; yes: boolean }
  | { is: "input"; method: string; params: JsonObject };

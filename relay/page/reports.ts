import type { SecretKind } from "../../protocol/lines.ts";

export interface WatcherConfig {
  /** The world's name, the watcher's global within it, and the first argument of each mark. */
  name: string;
  binding: string;
  /** Begins each label in an async stack. Clients can see those, so it has nothing of `name` in it. */
  labelPrefix: string;
  selectors: readonly string[];
}

/** What the watcher tells the relay through its binding. */
export type Report =
  | { is: "values"; values: FieldValue[]; emptied: string[] }
  | { is: "secretField" }
  | { is: "secretInput"; kind: SecretKind; changed: boolean }
  | {
      is: "inputBegan";
      input: InputKind;
      /** Under the async stack of whatever the input's handlers start. */
      label: string;
      inPlainField?: true;
      plainText?: string;
      press?: { x: number; y: number; scroll: { x: number; y: number } };
    }
  | { is: "taskEnded"; closing: boolean };

/** What a secret field holds. */
export interface FieldValue {
  /** Tells the field from every other. */
  key: string;
  kind: SecretKind;
  value: string;
  /** What a request or a snapshot may call the field: its name, id and labels. */
  names: string[];
  /** One more key made this value, and the next may add to it. */
  mayGrow?: true;
  /** As a page that is not in UTF-8 submits it, a character for each byte. */
  bytes?: string;
}

export type InputKind = "down" | "up" | "move" | "wheel" | "keydown" | "keyup" | "text";

/** Calls that tell the page's listeners nothing, so that a breakpoint has to mark them. */
const SILENT_CALLS = ["open", "dialog", "history", "close", "pageTool"] as const;
export type SilentCall = (typeof SILENT_CALLS)[number];

/** What the relay is told through the console, since a console message comes with the page's call stack. */
export interface Mark {
  is: "navigate" | "formdata" | "dispatch" | SilentCall;
  url?: string;
  /** A real input event is being dispatched, or its default action is running. */
  handling?: boolean;
  /** The browser is following a link or sending a form, and no script made up the URL. */
  byUser?: boolean;
}

export type Focus = "ordinary" | "secret" | "nothing" | "unknown";

/** What a picture of a frame would show that its HTML does not. */
export interface Sight {
  showsSecretField: boolean;
  /** What its unmasked fields hold. */
  text: string;
  isTop: boolean;
  view: { x: number; y: number; width: number; height: number };
}

/** A breakpoint's mark says which call was made, and nothing else. */
export const isSilentCall = (mark: Mark | undefined): boolean =>
  Object.keys(mark ?? {}).join() === "is" && SILENT_CALLS.some((call) => call === mark?.is);

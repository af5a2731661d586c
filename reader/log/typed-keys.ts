import { isList, isObject, type JsonObject } from "../../common/json.ts";
import type { Line } from "../../protocol/log-line-schemas.ts";
import { entries } from "./merge-entries.ts";
import { type CallLine, candidatesOf, isPlaceholder, showText } from "./line-types-and-guards.ts";
import type { LogSource } from "./open-log-source.ts";

/** One event that types, or that belongs to a key which does. */
export interface KeyEvent {
  seq: number;
  /** The key's place among the events of its line. */
  index: number;
  /** The calls that it is credited to. */
  calls: number[];
  text: string;
  kind: "release" | "backspace" | "other";
}

/** Stands in a spelling for a key that the recorder withheld. */
export const UNKNOWN_KEY = "\0";

const TYPING = /^Input\.(dispatchKeyEvent|insertText|imeSetComposition)$/;
const WINDOW = 4096;
/** A value that is typed across the end of a window is whole in the next. */
const OVERLAP = 1024;
const MAX_TABS = 256;
const MAX_TEXT = 2048;

/** The parameters of a command that types, or of each such event of an op. `method` is absent for an op. */
export function typingParams(method: unknown, params: unknown): JsonObject[] {
  const events = isObject(params) && isList(params.events) ? params.events : [{ method, params }];
  return events.flatMap((event) =>
    isObject(event) && TYPING.test(showText(event.method)) && isObject(event.params) ? [event.params] : [],
  );
}

function typedText(text: unknown): string {
  if (typeof text === "string") return text.slice(0, MAX_TEXT);
  return isPlaceholder(text) && text.length === 1 ? UNKNOWN_KEY : "";
}

function keyEventsOf(line: Line): KeyEvent[] {
  const { seq, action } = line;
  return typingParams(action?.via === "cdp" && action.method, action?.params).map(({ type, key, text }, index) => ({
    seq,
    index,
    calls: candidatesOf(line),
    text: type !== "keyUp" && key !== "Backspace" ? typedText(text) : "",
    kind: type === "keyUp" ? "release" : key === "Backspace" ? "backspace" : "other",
  }));
}

/** What was typed into each tab, in order, in windows that overlap. No single line has a value that was typed key by key. */
export async function* typedWindows(source: LogSource): AsyncGenerator<KeyEvent[]> {
  const eventsByTab = new Map<unknown, KeyEvent[]>();
  const inOrder = (events: KeyEvent[]): KeyEvent[] => events.sort((a, b) => a.seq - b.seq || a.index - b.index);
  for await (const batch of entries(source))
    for (const line of batch.flatMap((entry) => (entry as CallLine).ops ?? entry)) {
      const added = keyEventsOf(line);
      if (added.length === 0) continue;
      const tab = line.action?.tab;
      let events = eventsByTab.get(tab) ?? [];
      events.push(...added);
      if (events.length >= WINDOW) {
        yield inOrder(events);
        events = events.slice(-OVERLAP);
      }
      // The tab that has gone longest without a key is first in the map, and makes room.
      eventsByTab.delete(tab);
      eventsByTab.set(tab, events);
      for (const [oldest, held] of eventsByTab) {
        if (eventsByTab.size <= MAX_TABS) break;
        eventsByTab.delete(oldest);
        yield inOrder(held);
      }
    }
  for (const events of eventsByTab.values()) yield inOrder(events);
}

/** The text that a window spells, and for each character the place of the event that typed it. */
export interface Spelling {
  text: string;
  places: number[];
}

/** With Backspace passed over, since a value may be deleted again, and with it applied, since a slip may be put right. */
export function spellingsOf(events: KeyEvent[]): Spelling[] {
  const ways = events.some(({ kind }) => kind === "backspace") ? [false, true] : [false];
  return ways.map((deletes) => {
    const typed: [character: string, place: number][] = [];
    for (const [place, { text, kind }] of events.entries()) {
      if (deletes && kind === "backspace") typed.pop();
      // Tab and Enter lead from one box of a code to the next.
      for (const character of text.replace(/[\t\r]/g, "").split("")) typed.push([character, place]);
    }
    return { text: typed.map(([character]) => character).join(""), places: typed.map(([, place]) => place) };
  });
}

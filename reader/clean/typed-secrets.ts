import { isList, isObject, type JsonObject, mapValues } from "../../common/json.ts";
import { SeqSet } from "../../common/seq-set.ts";
import type { Line } from "../../protocol/log-line-schemas.ts";
import { REDACTED } from "../../protocol/redact/redacted-marker.ts";
import { MIN_SECRET_LENGTH } from "../../protocol/redact/scrubber.ts";
import { TYPED_KEYS } from "../../protocol/known-tools.ts";
import type { LogSource } from "../log/open-log-source.ts";
import { type KeyEvent, spellingsOf, typedWindows, typingParams, UNKNOWN_KEY } from "../log/typed-keys.ts";
import type { Privacy } from "./redactor-interface.ts";

/** Longer values are searched for in pieces anyway. */
const MAX_BEGINNING = 64;

/** The recorder withholds a lone key that may begin a secret. This puts it back where most of a named value is there. */
function completed(typed: string, named: Iterable<string>): string {
  let text = typed;
  if (!text.includes(UNKNOWN_KEY)) return text;
  for (const value of named)
    for (let start = 0; start + value.length <= text.length; start++) {
      let [at, known] = [0, 0];
      for (; at < value.length; at++) {
        if (text[start + at] === value[at]) known++;
        else if (text[start + at] !== UNKNOWN_KEY) break;
      }
      if (at === value.length && known >= value.length / 2)
        text = text.slice(0, start) + value + text.slice(start + at);
    }
  return text;
}

function withoutTypedText(value: unknown, key = ""): unknown {
  if (isList(value)) return value.map((item) => withoutTypedText(item, key));
  if (isObject(value)) return mapValues(value, withoutTypedText);
  return typeof value === "string" && TYPED_KEYS.has(key) ? { length: value.length } : value;
}

/** The keys that spell a secret between them, and the calls that pressed them. */
export class TypedSecrets {
  readonly #indexesBySeq = new Map<number, Set<number>>();
  readonly #calls = new SeqSet();

  /** Also teaches `privacy` the longer beginnings of each, which a page that searches as one types has sent. */
  static async find(source: LogSource, privacy: Privacy): Promise<TypedSecrets> {
    const found = new TypedSecrets();
    const beginnings = new Set<string>();
    for await (const events of typedWindows(source))
      for (const { text: typed, places } of spellingsOf(events)) {
        const text = completed(typed, privacy.store.named);
        for (const [from, to] of privacy.store.spansIn(text)) {
          const [first = 0, last = 0] = [places[from], places[to - 1]];
          // A value that one event typed whole is scrubbed like any other text.
          if (first === last) continue;
          found.#add(events, first, last);
          const least = Math.max(MIN_SECRET_LENGTH, Math.ceil((to - from) / 2));
          for (let length = least; length < Math.min(to - from, MAX_BEGINNING); length++)
            beginnings.add(text.slice(from, from + length));
        }
      }
    for (const beginning of beginnings) privacy.store.learn(beginning);
    return found;
  }

  /** A key may go down before the event that has its text, and goes up after it. */
  #add(events: KeyEvent[], first: number, last: number): void {
    let [from, to] = [first, last];
    while (events[from - 1]?.kind === "other" && events[from - 1]?.text === "") from--;
    while (events[to + 1]?.kind === "release") to++;
    for (const { seq, index, calls } of events.slice(from, to + 1)) {
      this.#indexesBySeq.set(seq, (this.#indexesBySeq.get(seq) ?? new Set<number>()).add(index));
      for (const call of [seq, ...calls]) this.#calls.add(call);
    }
  }

  /** The line as the recorder would have written it, had it known that these keys were secret. */
  withhold(line: Line): Line {
    const seq = line.outcome?.entry ?? line.seq;
    const kind = line.outcome ? "outcome" : "action";
    if (!line[kind] || !this.#calls.has(seq)) return line;
    const fields: JsonObject = structuredClone(line[kind]);
    // An outcome does not name its method, and its action is known to type.
    for (const [index, params] of typingParams("Input.insertText", fields.params).entries()) {
      if (!this.#indexesBySeq.get(seq)?.has(index)) continue;
      const { text } = params;
      for (const key of Object.keys(params)) if (key !== "type" && key !== "timestamp") delete params[key];
      if (text !== undefined) params.text = withoutTypedText(text, "text");
    }
    if (fields.args) fields.args = withoutTypedText(fields.args);
    // A result or an error may quote the call's keys.
    if (typeof fields.result === "string") fields.result = { length: fields.result.length };
    if (fields.error) fields.error = REDACTED;
    return { ...line, [kind]: fields };
  }
}

import { decodeOnce, type View } from "./decode-escapes.ts";
import { REDACTED } from "./redacted-marker.ts";

/** Shorter values would match ordinary text all the time, and each match would give the value away. */
export const MIN_SECRET_LENGTH = 4;

/** A URL in a URL in a JSON string is three layers. */
const MAX_LAYERS = 4;
/** Tools shorten long values in their messages, so a long secret is also searched for in pieces. */
const PIECE = 16;
const MAX_CHANCE_DIGITS = 8;
const FILTER_BITS = 20;

/** Form encoding writes a space as `+`, URL-safe base64 has `-` and `_`, and a URL's path turns `\` into `/`. */
function fold(text: string): string {
  return text.replace(/[+-]/g, " ").replace(/[_\\]/g, "/");
}

function layersOf(text: string): View[] {
  const views: View[] = [];
  let view: View | undefined = { text, origin: undefined };
  for (; view && views.length <= MAX_LAYERS; view = decodeOnce(view)) views.push(view);
  return views;
}

/** The base64 characters that the bytes decide alone, at each of the three alignments. */
function base64Cores(bytes: Buffer): string[] {
  return [0, 1, 2].map((offset) =>
    Buffer.concat([Buffer.alloc(offset), bytes])
      .toString("base64")
      .slice(Math.ceil((offset * 8) / 6), Math.floor(((offset + bytes.length) * 8) / 6)),
  );
}

function spellings(secret: string): string[] {
  const formEncoded = new URLSearchParams({ "": secret }).toString().slice(1);
  const uriEncoded = encodeURIComponent(Buffer.from(secret).toString());
  return [...new Set([secret, JSON.stringify(secret).slice(1, -1), formEncoded, uriEncoded])];
}

/** A card number or a code is typed in one grouping, and sent or shown in another. */
function groupings(secret: string): string[] {
  const digits = secret.replace(/[\s.-]/g, "");
  if (!/^\d{6,19}$/.test(digits)) return [];
  const groups = [/(\d{4})(?=\d)/g, /(\d{3})(?=\d)/g].map((group) => digits.replace(group, "$1 "));
  return [digits, ...groups, digits.replace(/^(\d{4})(\d{6})(?=\d)/, "$1 $2 ")];
}

export interface NeedleOptions {
  /** For a value that is ordinary text as it stands. */
  base64Alone?: boolean;
}

/** Each string to look for, and whether it is base64, whose neighbouring characters hold bits of the secret too. */
function needlesOf(secret: string, { base64Alone = false }: NeedleOptions): Map<string, boolean> {
  const needles = new Map<string, boolean>();
  const add = (text: string, isBase64: boolean): void => {
    if (text.length >= MIN_SECRET_LENGTH && (isBase64 || !base64Alone)) needles.set(fold(text), isBase64);
  };
  for (const spelling of spellings(secret)) {
    for (const core of base64Cores(Buffer.from(spelling))) add(core, true);
    // Undoing the text's escapes also undoes whatever looks like one within the secret.
    for (const view of layersOf(spelling)) add(view.text, false);
  }
  // What `btoa` makes of a character above ASCII.
  if (/^[\0-\xff]+$/.test(secret)) for (const core of base64Cores(Buffer.from(secret, "latin1"))) add(core, true);
  for (const grouped of groupings(secret)) add(grouped, false);
  // Titles and snapshots tidy white space.
  add(secret.trim().replace(/\s+/g, " "), false);
  if (secret.length > 2 * PIECE) {
    for (let start = 0; start + PIECE <= secret.length; start += PIECE) add(secret.slice(start, start + PIECE), false);
  }
  return needles;
}

/** A short number is part of many a longer one by chance. */
function isWithinNumber(text: string, start: number, length: number): boolean {
  if (length > MAX_CHANCE_DIGITS || !/^\d+$/.test(text.slice(start, start + length))) return false;
  return /\d/.test((text[start - 1] ?? "") + (text[start + length] ?? ""));
}

function gramAt(text: string, index: number): number {
  let hash = 0;
  for (let i = index; i < index + MIN_SECRET_LENGTH; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x9e3779b1);
  return hash >>> (32 - FILTER_BITS);
}

export type Span = [start: number, end: number];

/** Spans that overlap become one gap, so that they leave no part behind. */
export function replaceSpans(text: string, spans: Span[]): string {
  let result = "";
  let end = -1;
  for (const [from, to] of spans.sort((a, b) => a[0] - b[0])) {
    if (from > end) result += text.slice(Math.max(end, 0), from) + REDACTED;
    end = Math.max(end, to);
  }
  return end < 0 ? text : result + text.slice(end);
}

/**
 * Finds secrets in text, however they are encoded. Needles are indexed by their first four characters, so the cost
 * follows the length of the text and not the number of secrets.
 */
export class Scrubber {
  readonly #needles = new Map<string, { uses: number; isBase64: boolean }>();
  readonly #lengthsByGram = new Map<number, Set<number>>();
  #filter: Uint8Array | undefined;

  constructor(secrets: Iterable<string> = []) {
    for (const secret of secrets) this.add(secret);
  }

  add(secret: string, options: NeedleOptions = {}): void {
    if (secret.length < MIN_SECRET_LENGTH) return;
    this.#filter ??= new Uint8Array(2 ** FILTER_BITS / 8);
    for (const [needle, isBase64] of needlesOf(secret, options)) {
      const known = this.#needles.get(needle);
      this.#needles.set(needle, { uses: (known?.uses ?? 0) + 1, isBase64: isBase64 || known?.isBase64 === true });
      const gram = gramAt(needle, 0);
      this.#filter[gram >> 3] = (this.#filter[gram >> 3] ?? 0) | (1 << (gram & 7));
      this.#lengthsByGram.set(gram, (this.#lengthsByGram.get(gram) ?? new Set<number>()).add(needle.length));
    }
  }

  /** Undoes one `add`. */
  remove(secret: string, options: NeedleOptions = {}): void {
    if (secret.length < MIN_SECRET_LENGTH) return;
    for (const needle of needlesOf(secret, options).keys()) {
      const known = this.#needles.get(needle);
      if (known && --known.uses === 0) this.#needles.delete(needle);
    }
  }

  scrub(text: string): string {
    return replaceSpans(text, this.spansIn(text));
  }

  /** Every match, also those that overlap. */
  spansIn(text: string): Span[] {
    if (this.#needles.size === 0 || text.length < MIN_SECRET_LENGTH) return [];
    return layersOf(text).flatMap((view) => this.#spansIn(view));
  }

  #spansIn({ text, origin }: View): Span[] {
    const folded = fold(text);
    const filter = this.#filter;
    const spans: Span[] = [];
    const isBase64At = (index: number): boolean => /[\w+/-]/.test(text[index] ?? "");
    for (let start = 0; filter && start + MIN_SECRET_LENGTH <= folded.length; start++) {
      const gram = gramAt(folded, start);
      if (((filter[gram >> 3] ?? 0) & (1 << (gram & 7))) === 0) continue;
      for (const length of this.#lengthsByGram.get(gram) ?? []) {
        const needle = start + length <= folded.length && this.#needles.get(folded.slice(start, start + length));
        if (!needle || isWithinNumber(text, start, length)) continue;
        const from = needle.isBase64 && isBase64At(start - 1) ? start - 1 : start;
        const to = needle.isBase64 && isBase64At(start + length) ? start + length + 1 : start + length;
        spans.push([origin?.[from] ?? from, origin?.[to] ?? to]);
      }
    }
    return spans;
  }
}

import type { MissingPicture } from "../../protocol/picture-record-schema.ts";
import { hasSeed } from "../../protocol/redact/find-tokens.ts";
import type { Box, Layout, PlacedText, FrameScan } from "../page/watcher-messages.ts";
import type { PrivacyGate } from "../privacy/privacy-gate.ts";

export type Missing = { missing: MissingPicture };

/** A frame's scan, with the stretches of text between its HTML's tags. */
export type Seen = FrameScan & { nodes: string[] };

/** What a picture's frames showed just before it, and just after. */
export type Sides = [Seen[], Seen[]];

type Spans = [start: number, end: number][];

/** Tags may split a secret, or be all that parts it from the next word, so text is searched both ways. */
const SEPARATORS = ["", "\n"];
const WHOLE = { x: 0, y: 0, width: 1, height: 1 };

/**
 * Gives the boxes to paint over, in fractions of the picture; `undefined` if the page has no secret at all. A field that
 * holds the beginning of a secret in `typed` counts too.
 */
export function secretBoxes(
  sides: Sides,
  gate: PrivacyGate,
  typed: Iterable<string> = [],
): Box[] | Missing | undefined {
  // The two sides mostly have the same text.
  const spansByText = new Map<string, Spans>();
  const spansIn = (text: string): Spans =>
    spansByText.get(text) ?? spansByText.set(text, gate.secretsIn(text)).get(text) ?? [];
  const secrets = [...typed].flatMap((value) => spansIn(value).map(([start]) => ({ value, start })));
  const beginsSecret = (text: string): boolean =>
    secrets.some(({ value, start }) => text.length > start && value.startsWith(text));
  const holdsSecret = (text: string): boolean => spansIn(text).length > 0 || beginsSecret(text);

  const frames = sides.flat();
  const texts = new Set(
    frames.flatMap(({ nodes, text }) => [text, ...SEPARATORS.map((between) => nodes.join(between))]),
  );
  if ([...texts].some(hasSeed)) return { missing: "secret_seed" };
  const showsSecretField = frames.some((frame) => frame.showsSecretField);
  const { version } = gate;
  texts.forEach(spansIn);
  // One text may have announced a secret that an earlier one has too.
  if (gate.version !== version) spansByText.clear();
  const inText = [...texts].some((text) => spansIn(text).length > 0);
  const isBegun = frames.some(({ text }) => text.split("\n").some(beginsSecret));
  if (!showsSecretField && !inText && !isBegun) return undefined;

  const [before, after] = sides.map((side) => placesOn(side, spansIn, holdsSecret));
  if (before && JSON.stringify(before) === JSON.stringify(after)) return before;
  return { missing: showsSecretField ? "secret_field" : "secret_text" };
}

/** `undefined` when a secret's place is unknown. */
function placesOn(
  frames: Seen[],
  spansIn: (text: string) => Spans,
  holdsSecret: (text: string) => boolean,
): Box[] | undefined {
  const layouts = frames.flatMap(({ layout }) => layout ?? []);
  const places: Box[] = [];
  for (const { nodes, layout } of frames) {
    if (!layout) return undefined;
    const found = new Set(layout.fields.filter(({ isSecret, text }) => isSecret || holdsSecret(text)));
    for (const between of SEPARATORS) {
      const words = layout.nodes.flatMap((node, index) => (index > 0 ? [{ text: between, boxes: [] }, ...node] : node));
      const spans = spansIn(words.map(({ text }) => text).join(""));
      // The HTML has closed shadow roots too, which the watcher cannot enter.
      if (spans.length < spansIn(nodes.join(between)).length) return undefined;
      for (const word of wordsIn(words, spans)) found.add(word);
    }
    for (const { boxes, restyles } of found) {
      if (!boxes) return undefined;
      for (const box of boxes) {
        const place = inPicture(box, layout.path, layouts);
        if (!place) return undefined;
        places.push(Object.assign(place, { restyles }));
      }
    }
  }
  return places;
}

function wordsIn(words: PlacedText[], spans: Spans): PlacedText[] {
  let to = 0;
  return words.filter(({ text }) => {
    const from = to;
    to += text.length;
    return spans.some(([start, end]) => start < to && end > from);
  });
}

/** Each frame on the way up cuts the box to its own edges. */
function inPicture(box: Box, path: string, layouts: Layout[]): Box | undefined {
  const outer = path.replace(/\/[^/]*$/, "");
  const frame = path === "" ? WHOLE : layouts.find((layout) => layout.path === outer)?.frames[path];
  if (!frame) return undefined;
  const cut = (fraction: number): number => Math.min(Math.max(fraction, 0), 1);
  const [left, top] = [cut(box.x), cut(box.y)];
  const placed = {
    x: frame.x + left * frame.width,
    y: frame.y + top * frame.height,
    width: (cut(box.x + box.width) - left) * frame.width,
    height: (cut(box.y + box.height) - top) * frame.height,
  };
  return path === "" ? placed : inPicture(placed, outer, layouts);
}

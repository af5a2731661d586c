import { type Token, Tokenizer, TokenizerMode } from "parse5";
import { ignore } from "../../common/promise-helpers.ts";

/** A place in a page's source that may hold a credential. */
export interface HtmlPart {
  /** `field` is what an `input` or a `meta` holds, and `hidden` the same where no visitor sees it. */
  is: "script" | "text" | "attribute" | "field" | "hidden";
  start: number;
  end: number;
  value: string;
  /** What a field or an attribute is called. */
  names: string[];
  attribute?: string;
}

export interface Html {
  parts: HtmlPart[];
  /** The text between the tags, outside scripts and styles, and what the visible fields hold. */
  runs: string[];
}

const RAW_TEXT = new Map([
  ["script", TokenizerMode.SCRIPT_DATA],
  ["style", TokenizerMode.RAWTEXT],
]);

function attributesOf({ tagName, attrs, location }: Token.TagToken): HtmlPart[] {
  const valueOf = (wanted: string): string | undefined => attrs.find(({ name }) => name === wanted)?.value;
  const type = valueOf("type")?.toLowerCase() ?? "";
  const holder =
    tagName === "meta" ? "content" : tagName === "input" && !/submit|button|checkbox|radio/.test(type) && "value";
  return attrs.flatMap(({ name: attribute, value }) => {
    const { startOffset: start = 0, endOffset: end = 0 } = location?.attrs?.[attribute] ?? {};
    if (value === "") return [];
    if (attribute !== holder) return { is: "attribute", start, end, value, names: [attribute], attribute };
    const names = ["name", "id", "property", "type", "autocomplete"].flatMap((name) => valueOf(name) ?? []);
    return { is: tagName === "meta" || type === "hidden" ? "hidden" : "field", start, end, value, names, attribute };
  });
}

/** This uses parse5's tokenizer alone, since building the tree takes quadratic time on a deeply nested page. */
export function readHtml(source: string): Html {
  const html: Html = { parts: [], runs: [] };
  let [from, run, isRaw] = [0, "", false];
  const endRun = ({ location }: Token.Token): void => {
    const end = location?.startOffset ?? source.length;
    if (end > from)
      html.parts.push({ is: isRaw ? "script" : "text", start: from, end, value: source.slice(from, end), names: [] });
    if (run !== "" && !isRaw) html.runs.push(run);
    [from, run, isRaw] = [location?.endOffset ?? end, "", false];
  };
  const onCharacter = ({ chars }: Token.CharacterToken): void => void (run += chars);
  const tokenizer: Tokenizer = new Tokenizer(
    { sourceCodeLocationInfo: true },
    {
      onStartTag(tag) {
        endRun(tag);
        for (const part of attributesOf(tag)) {
          html.parts.push(part);
          if (part.is === "field") html.runs.push(part.value);
        }
        const mode = tag.selfClosing ? undefined : RAW_TEXT.get(tag.tagName);
        if (mode !== undefined) [tokenizer.state, isRaw] = [mode, true];
      },
      onCharacter,
      onWhitespaceCharacter: onCharacter,
      onEndTag: endRun,
      onEof: endRun,
      onComment: ignore,
      onDoctype: ignore,
      onNullCharacter: ignore,
    },
  );
  tokenizer.write(source, true);
  return html;
}

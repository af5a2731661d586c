/** Gives what is to stand for a value that has these names, or `undefined` to leave it. */
type Change = (names: string[], value: string) => string | undefined;

const ROLE = "(?:textbox|spinbutton|searchbox|combobox)";
/** Playwright MCP puts the value after a colon, or on a line of its own below a placeholder. */
const PLAYWRIGHT_FIELD = new RegExp(`^ *- '?${ROLE}(?: "((?:[^"\\\\]|\\\\.)*)")?(?: \\[[^\\]]*\\])*'?:(?: (.*))?$`);
const PLAYWRIGHT_TEXT = /^ *- text: (.*)$/;
const DEVTOOLS_FIELD = new RegExp(`^ *uid=\\w+ ${ROLE}(?=.* value=".*")(?: "(.*?)")?.*? value="(.*?)"`);
const INPUT_TAG = /<input\b[^<>]*>/g;

const depthOf = (line: string): number => line.search(/\S/);

function replaceLast(text: string, value: string, standIn: string): string {
  const at = text.lastIndexOf(value);
  return at < 0 ? text : text.slice(0, at) + standIn + text.slice(at + value.length);
}

/** A row or a cell takes its name from its contents, a field's value included. */
function changeAncestors(lines: string[], index: number, value: string, standIn: string): void {
  for (let above = index - 1, depth = depthOf(lines[index] ?? ""); above >= 0 && depth > 0; above--) {
    const line = lines[above] ?? "";
    if (depthOf(line) >= depth) continue;
    depth = depthOf(line);
    lines[above] = line.replace(/(?<=^ *- '?(?:row|cell|gridcell|listitem|option|radio|checkbox) ").*(?=")/, (name) =>
      replaceLast(` ${name} `, ` ${value} `, ` ${standIn} `).slice(1, -1),
    );
  }
}

function mapSnapshot(text: string, change: Change): string {
  const lines = text.split("\n");
  for (const [index, line] of lines.entries()) {
    const match = PLAYWRIGHT_FIELD.exec(line) ?? DEVTOOLS_FIELD.exec(line);
    if (!match) continue;
    const at = match[2] === undefined ? index + 2 : index;
    const shown = match[2] ?? PLAYWRIGHT_TEXT.exec(lines[at] ?? "")?.[1];
    const value = shown?.replace(/^"(.*)"$/, "$1");
    const standIn = value && change([match[1] ?? ""], value);
    if (!value || !standIn) continue;
    const [before, after] = line.includes("uid=") ? [`value="${value}"`, `value="${standIn}"`] : [value, standIn];
    lines[at] = replaceLast(lines[at] ?? "", before, after);
    changeAncestors(lines, index, value, standIn);
  }
  return lines.join("\n");
}

function mapTag(tag: string, change: Change): string {
  const names = Array.from(
    tag.matchAll(/ (?:name|id|aria-label|placeholder|type)="([^"]*)"/g),
    ([, name = ""]) => name,
  );
  return tag.replace(/(?<= value=")[^"]+/, (value) => change(names, value) ?? value);
}

/** Changes each value that a text shows as a field's: in a snapshot, or in an `<input>` that an error quotes. */
export function mapFieldValues(text: string, change: Change): string {
  const described = /box|spinbutton/.test(text) ? mapSnapshot(text, change) : text;
  return described.replace(INPUT_TAG, (tag) => mapTag(tag, change));
}

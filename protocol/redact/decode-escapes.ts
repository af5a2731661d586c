/** Text with one layer of escapes undone. `origin[i]` is where character `i` began in the text first given. */
export interface View {
  text: string;
  origin: number[] | undefined;
}

const ESCAPE = new RegExp(
  [
    "%[c-d][0-9a-f]%[89ab][0-9a-f]",
    "%e[0-9a-f](?:%[89ab][0-9a-f]){2}",
    "%f[0-4](?:%[89ab][0-9a-f]){3}",
    "%[0-9a-f]{2}",
    "[%\\\\]u[0-9a-f]{4}",
    "\\\\x[0-9a-f]{2}",
    "\\\\[\"'`\\\\/$]",
    "&#x[0-9a-f]{1,6};",
    "&#[0-9]{1,7};",
    "&(?:amp|lt|gt|quot|apos|nbsp);",
  ].join("|"),
  "gi",
);

const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: "\u00a0" };
// A page that names no charset sends its forms as Windows-1252, which has these at 0x80 to 0x9F.
const WINDOWS_1252 = "€\u0081‚ƒ„…†‡ˆ‰Š‹Œ\u008dŽ\u008f\u0090‘’“”•–—˜™š›œ\u009džŸ";

function unescapeOne(escape: string): string {
  const fromCode = (digits: string, radix: number): string => {
    const code = Number.parseInt(digits, radix);
    return code <= 0x10ffff ? String.fromCodePoint(code) : escape;
  };
  if (escape[0] === "&") {
    const body = escape.slice(1, -1).toLowerCase();
    return ENTITIES[body] ?? (body[1] === "x" ? fromCode(body.slice(2), 16) : fromCode(body.slice(1), 10));
  }
  if (/^.[ux]/i.test(escape)) return fromCode(escape.slice(2), 16);
  if (escape[0] === "\\") return escape.slice(1);
  const bytes = Buffer.from(escape.replaceAll("%", ""), "hex");
  if (bytes.length > 1) return bytes.toString();
  return WINDOWS_1252[(bytes[0] ?? 0) - 0x80] ?? bytes.toString("latin1");
}

/** Undoes one layer of percent, backslash and HTML escapes; `undefined` when there are none. */
export function decodeOnce(view: View): View | undefined {
  if (!/[%\\&]/.test(view.text)) return undefined;
  const origin: number[] = [];
  let copied = 0;
  const copyUpTo = (end: number): void => {
    for (; copied < end; copied++) origin.push(view.origin?.[copied] ?? copied);
  };
  const text = view.text.replace(ESCAPE, (escape, index: number) => {
    const plain = unescapeOne(escape);
    copyUpTo(index);
    for (let i = 0; i < plain.length; i++) origin.push(view.origin?.[index] ?? index);
    copied = index + escape.length;
    return plain;
  });
  if (text === view.text) return undefined;
  copyUpTo(view.text.length + 1);
  return { text, origin };
}

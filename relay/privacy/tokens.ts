import { unescape as decodeLeniently } from "node:querystring";
import { namesCredential } from "../../protocol/redact/url.ts";

const KNOWN_FORMS = [
  // A JWT, and the like from Flask.
  /eyJ(?:(?![-_]eyJ)[\w-]){8,4000}\.[\w-]{2,}\.[\w.-]*[\w-]/,
  /gh[pousr]_[A-Za-z\d]{20,}|github_pat_\w{20,}|gl(?:pat|dt|rt|ptt|oas)-[\w.-]{18,}[\w-]/,
  /xox[abeprs]-[\w-]{10,}|xapp-\d-[\w-]{10,}/,
  /[sr]k_(?:live|test)_\w{16,}|whsec_\w{16,}/,
  /sk-(?:ant-|proj-|svcacct-|or-)[\w-]{20,}|sk-[A-Za-z\d]{20,}/,
  /(?:AKIA|ASIA)[A-Z\d]{16}|AIza[\w-]{35}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}/,
  /(?:npm|hf|shpat|dop_v1|glsa|lin_api)_[A-Za-z\d]{30,}\w*|pypi-Ag[\w-]{30,}|SG\.[\w-]{16,}\.[\w-]{16,}/,
];
/** It may follow an escape, as in `Bearer%20…` or `\n…`. */
const KNOWN_FORM = new RegExp(
  `(?<=^|[^A-Za-z\\d]|%[\\dA-Fa-f]{2}|\\\\[nrt])(?:${KNOWN_FORMS.map(({ source }) => source).join("|")})`,
  "g",
);
const PRIVATE_KEY = /(?<=-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)[^-]{32,}/g;
/** A link that stands in for a password. Django puts a short user id before the token. */
const ONE_TIME_LINK =
  /(?<!checkout|order|orders|booking|payment)\/(?:[a-z]+[-_])?(?:(?:set|new|change|forgot)(?=[-_]?password)|reset|recover|recovery|verify|verification|confirm|confirmation|activate|activation|invite|invitation|magic|token|unlock|unsubscribe)s?(?:[-_]?(?:password|account|email|link))?(?:\/(?!commit|blob|tree)[\w-]{1,8})?(?:\/|\/?[?#]\w{1,20}=)([\w.~-]{12,})/gi;
/** A page that shows a new token says so just before it. */
const ANNOUNCEMENT =
  /(?<![a-z])(?:tokens?|secret|bearer|(?:api|access|secret|private|license)[ _-]?key|recovery codes?)(?![a-z\d])/i;
const ANNOUNCED_WITHIN = 400;
/** What `announced` meets on its way through a text. */
const LANDMARK = new RegExp(
  [
    // A way to another page announces nothing.
    /(?<menu>^ *(?:- '?|uid=\w+ )(?:link|tab|menuitem|\/url)\b.*)/,
    /(?<explained>\b(?:commit|sha\d*|hash|checksum|fingerprint))\b/,
    /\b(?<id>id):? [\w-]{16,}/,
    /(?<=(?:token|key|secret)=|^|[^\w/.=?&@#%+-])(?<word>[\w+-][\w+/-]{19,}(?:\.[\w+/-]{16,})*)(?![\w/+-]|[.=]\w)/,
    ANNOUNCEMENT,
  ]
    .map(({ source }) => source)
    .join("|"),
  "gim",
);

const MIN_LENGTH = 16;

/** Letters and digits, or the two cases, change places as they do in no word or name. */
export function looksRandom(text: string): boolean {
  const changes = (pattern: RegExp): number => text.match(pattern)?.length ?? 0;
  return changes(/\d(?=[a-z])|[a-z](?=\d)/gi) >= 3 || changes(/[a-z](?=[A-Z\d])|[A-Z](?=[a-z\d])/g) >= text.length / 3;
}

function announced(text: string): string[] {
  if (!ANNOUNCEMENT.test(text)) return [];
  const tokens: string[] = [];
  let reach = -1;
  for (const { 0: match, index, groups: { menu, explained, id, word } = {} } of text.matchAll(LANDMARK)) {
    if (menu || id) continue;
    const isToken = word !== undefined && index <= reach && looksRandom(word);
    if (isToken) tokens.push(word);
    if (isToken || explained) reach = -1;
    else if (ANNOUNCEMENT.test(match)) reach = index + ANNOUNCED_WITHIN;
  }
  return tokens;
}

/** The tokens that a text gives away by their form. */
export function knownTokensIn(text: string): string[] {
  return [
    ...(text.match(KNOWN_FORM) ?? []),
    ...(text.match(PRIVATE_KEY) ?? []).flatMap((key) => key.match(/[A-Za-z\d+/=]{16,}/g) ?? []),
  ];
}

/** The tokens that a text gives away by their form or by what stands before them. */
export function tokensIn(text: string): string[] {
  if (text.length < MIN_LENGTH) return [];
  return [
    ...knownTokensIn(text),
    ...Array.from(text.matchAll(ONE_TIME_LINK), ([, token = ""]) => token).filter(looksRandom),
    ...announced(text),
  ];
}

/** Ids and versions travel in cookies and headers too, and the app's URLs are made of them. */
const NAMES_NO_SECRET = /(?:[-_]id|Id|version|etag|match|trace\w*|request|project|tenant|locale|theme)$/i;

/**
 * What is worth searching for of a cookie, a header or a value that was withheld under this name. A setting such as
 * `lang=en-US` is not: scrubbing it would spoil the log.
 */
export function searchableParts(value: string, name: string): string[] {
  const isNamed = namesCredential(name);
  if (!isNamed && NAMES_NO_SECRET.test(name)) return [];
  const plain = decodeLeniently(value).replace(/^(?:Bearer|Basic|Token) |^"|"$/gi, "");
  if (/^(\/|https?:)|[\s{}&;,"]/.test(plain)) return (plain.match(/[\w+-]{16,}/g) ?? []).filter(looksRandom);
  if (/^[a-z]+(-[a-z]+)+$/.test(plain) && /^(session|key|code|auth|sig)$/i.test(name)) return [];
  const isMixed = /\d/.test(plain) && /[a-z]/i.test(plain);
  const isUnlikeAWord = isNamed
    ? (plain.length >= 8 && isMixed) || plain.length >= MIN_LENGTH
    : plain.length >= (looksRandom(plain) ? 10 : isMixed ? MIN_LENGTH : Number.POSITIVE_INFINITY);
  // A signed cookie is its token and more, and a form carries the token alone.
  return isUnlikeAWord
    ? [plain, ...plain.split(/[|:.]/).filter((part) => part.length >= MIN_LENGTH && looksRandom(part))]
    : [];
}

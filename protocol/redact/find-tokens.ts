// The secrets that a text gives away: by their form, by their place in a link, or by what it says just before them.
import { unescape as decodeLeniently } from "node:querystring";
import { VOCABULARY } from "./credential-names.ts";
import { isCardNumber, isWordLike, looksRandom } from "./value-shapes.ts";
import type { Words } from "./words.ts";

const { asWords, lastEnd } = VOCABULARY;

type Kinds = readonly (keyof Words)[];
/** Whether such a word stands anywhere near this place, which is far quicker to ask than what stands just before it. */
type Says = (kinds: Kinds, index: number) => boolean;

const KNOWN_FORMS = [
  // A JWT, and the like from Flask.
  /eyJ(?:(?![-_]eyJ)[\w-]){8,4000}\.[\w-]{2,}\.[\w.-]*[\w-]/,
  /gh[pousr]_[A-Za-z\d]{20,}|github_pat_\w{20,}|gl(?:pat|dt|rt|ptt|oas)-[\w.-]{18,}[\w-]/,
  /xox[abeprs]-[\w-]{10,}|xapp-\d-[\w-]{10,}|(?<=bot|\b)\d{8,10}:AA[\w-]{30,}/,
  /[sr]k_(?:live|test)_\w{16,}|whsec_\w{16,}/,
  /sk-(?:ant-|proj-|svcacct-|or-)[\w-]{20,}|sk-[A-Za-z\d]{20,}/,
  /(?:AKIA|ASIA)[A-Z\d]{16}|AIza[\w-]{35}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}/,
  /(?:npm|hf|shpat|dop_v1|glsa|lin_api)_[A-Za-z\d]{30,}\w*|pypi-Ag[\w-]{30,}|SG\.[\w-]{16,}\.[\w-]{16,}/,
];
/** A token may follow an escape, as in `Bearer%20…` or `\n…`. */
const KNOWN_FORM = new RegExp(
  `(?<=^|[^A-Za-z\\d]|%[\\dA-Fa-f]{2}|\\\\[nrt]|/bot)(?:${KNOWN_FORMS.map(({ source }) => source).join("|")})`,
  "g",
);
const PRIVATE_KEY = /(?<=-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)[^-]{32,}/g;
const CARD = /(?<![\w-]|\d\.)[2-6]\d{3}([ -]?)(?:\d{4}\1\d{4}\1\d{4}(?:\1\d{3})??|\d{6}\1\d{4,5})(?!\w|[.-]\d)/g;
/** In base32, as an authenticator app takes it. */
const SEED =
  /(?<![\w-])(?:[A-Z2-7]{4}(?: [A-Z2-7]{4}){3,15}|[a-z2-7]{4}(?: [a-z2-7]{4}){3,15}|[A-Z2-7]{16,64})(?![\w-])/g;
const IN_A_LINK = /(?<=\/|[?#]\w{1,20}=)[\w.~-]{11,2047}[\w~-]/g;
const BY_ITSELF =
  /(?<=(?:token|key|secret)=|^|[^\w/.=?&@#%+-])[\w+-][\w+/-]{19,}(?:\.[\w+/-]{16,})*(?![\w/+-]|[.=]\w)/gim;
const LISTED_CODE = /(?<![\w/=.-])(?:[a-z\d]{4,6}(?:-[a-z\d]{4,6}){1,3}|\d{4,5} \d{4,5}|[a-z\d]{8,16})(?![\w/-])/gi;
const SHORT_SECRET =
  /(?<=^|[^!-~]|[:"])(?:\d{3}[ -]\d{3}|(?=[^\s"]{0,31}\d)[\w!#$%&*+?@^~-]{4,32})(?=$|[^!-~]|[".,](?!\w))/g;
/** A way to another page announces nothing. */
const MENU_LINE = /^ *(?:- '?|uid=\w+ )(?:link|tab|menuitem|\/url)\b.*/gm;
const SNAPSHOT_MARKUP = /^ *(?:- '?|uid=\w+ )\w+|\[[\w=-]+\]/gm;

const MIN_LENGTH = 12;
const BLOCK = 2048;
const ANNOUNCED_WITHIN = 400;
/** How far before a value its own label may end, in characters. */
const LABELLED_WITHIN = 24;

const wordsBefore = (text: string, index: number, from = 0): string =>
  asWords(
    text
      .slice(Math.max(from, index - ANNOUNCED_WITHIN), index)
      .replace(MENU_LINE, "")
      .replace(SNAPSHOT_MARKUP, ""),
  );

/** Whether these words announce a secret of such a kind, and do not go on to call the value a commit or a parcel. */
function announces(kinds: Kinds, words: string, within = ANNOUNCED_WITHIN, labelWithin = LABELLED_WITHIN): boolean {
  const end = lastEnd(kinds, words);
  const idEnd = end < 0 ? -1 : lastEnd(["id"], words);
  return end >= 0 && words.length - end <= within && !(idEnd > end && words.length - idEnd <= labelWithin);
}

function cardsIn(text: string): string[] {
  return [...text.matchAll(CARD)].flatMap(({ 0: number, index }) => {
    if (!isCardNumber(number)) return [];
    const words = wordsBefore(text, index, index - LABELLED_WITHIN);
    return lastEnd(["id"], words) > lastEnd(["card"], words) && !/[ -]/.test(number) ? [] : number;
  });
}

function seedsIn(text: string): string[] {
  return [...text.matchAll(SEED)].flatMap(({ 0: seed, index }) => {
    const mixesDigits = /[a-z]\d|\d[a-z]/i.test(seed) && seed.replace(/[\d ]/g, "").length >= seed.length / 2;
    if (mixesDigits && /^[A-Z\d]{4} [A-Z\d ]+$/.test(seed)) return seed;
    return (mixesDigits || looksRandom(seed)) && announces(["token", "bareKey", "code"], wordsBefore(text, index))
      ? seed
      : [];
  });
}

/** A link that stands in for a password, or a webhook's address. Django puts a short user id before the token. */
function linkTokensIn(text: string): string[] {
  return [...text.matchAll(IN_A_LINK)].flatMap(({ 0: token, index }) => {
    if (!looksRandom(token) || /\.[a-z]{2,5}\d?$/.test(token)) return [];
    const link = /[^\s"'<>()]*$/.exec(text.slice(Math.max(0, index - 300), index))?.[0] ?? "";
    if (/hooks?\b.*\/$/i.test(link) && token.length >= 16) return token;
    const segments = link.replace(/^.*?\/\/[^/]*|\/?[?#]\w+=$|\/$/g, "").split("/");
    const named = segments.slice((segments.at(-1)?.length ?? 0) <= 8 ? -2 : -1);
    const [words, context] = [named, segments.slice(-3)].map((each) => asWords(decodeLeniently(each.join(" "))));
    return lastEnd(["link", "password"], words ?? "") >= 0 && lastEnd(["id"], context ?? "") < 0 ? token : [];
  });
}

function announcedTokensIn(text: string, says: Says): string[] {
  let from = 0;
  return [...text.matchAll(BY_ITSELF)].flatMap(({ 0: token, index }) => {
    // A parcel's or an invoice's number is mostly digits, with a few capitals.
    const isSerial = !/[a-z]/.test(token) && token.replace(/\D/g, "").length > token.length * 0.7;
    if (isSerial || !looksRandom(token) || !says(["token", "recovery"], index)) return [];
    // Few ids have both cases, so such a value is taken for one where its own label says so.
    const labelWithin = /[G-Z]/.test(token) && /[g-z]/.test(token) ? 0 : LABELLED_WITHIN;
    if (!announces(["token", "recovery"], wordsBefore(text, index, from), ANNOUNCED_WITHIN, labelWithin)) return [];
    from = index + token.length;
    return token;
  });
}

function recoveryCodesIn(text: string, says: Says): string[] {
  const listed = [...text.matchAll(LISTED_CODE)].filter(([code]) => /\d/.test(code) && !/^[a-z]{6,}\d+$/i.test(code));
  let last = { length: 0, end: 0 };
  return listed.flatMap(({ 0: code, index }, at) => {
    const goesOn = code.length === last.length && index - last.end <= ANNOUNCED_WITHIN;
    const isOneOfMany = listed[at + 1]?.[0].length === code.length || looksRandom(code);
    if (!goesOn && !(isOneOfMany && says(["recovery"], index) && announces(["recovery"], wordsBefore(text, index))))
      return [];
    last = { length: code.length, end: index + code.length };
    return code;
  });
}

/** As in "Your code is 482913", "482913 is your code" and "Temporary password: …". */
function statedSecretsIn(text: string, says: Says): string[] {
  return [...text.matchAll(SHORT_SECRET)].flatMap(({ 0: value, index }) => {
    const isNumber = /^(\d{3}[ -]\d{3}|\d{6,8})$/.test(value);
    const mayBeSecret = isNumber || (value.length >= 8 && /[a-z]/i.test(value) && !isWordLike(value));
    if (!mayBeSecret || !says(["password", "code"], index)) return [];
    const isAbout = (words: string): boolean => VOCABULARY.has("about", words) || VOCABULARY.has("goods", words);
    const before = wordsBefore(text, index, index - 4 * LABELLED_WITHIN).slice(-2 * LABELLED_WITHIN);
    if (announces(isNumber ? ["code", "password"] : ["password"], before, LABELLED_WITHIN / 2))
      return isAbout(before.split(" ").slice(-3).join(" ")) ? [] : value;
    const after = asWords(
      /^[^\n.,;:|\d]{0,40}(?![^\n.,;]*\d)/.exec(text.slice(index + value.length, index + value.length + 80))?.[0] ?? "",
    );
    return isNumber && lastEnd(["code"], after) >= 0 && !isAbout(after) ? value : [];
  });
}

export const hasSeed = (text: string): boolean => text.includes("otpauth://") || seedsIn(text).length > 0;

/** Finds the tokens whose form alone gives them away. Code is full of words such as "token", so it is searched for these alone. */
export function knownTokensIn(text: string): string[] {
  return [
    ...(text.match(KNOWN_FORM) ?? []),
    ...(text.match(PRIVATE_KEY) ?? []).flatMap((key) => key.match(/[A-Za-z\d+/=]{16,}/g) ?? []),
  ];
}

export function tokensIn(text: string): string[] {
  if (text.length < MIN_LENGTH) return [];
  const saidByPlace = new Map<string, boolean>();
  const says: Says = (kinds, index) => {
    const block = Math.floor(index / BLOCK);
    const key = `${block} ${kinds[0]}`;
    const near = (): string =>
      text.slice(Math.max(0, block * BLOCK - ANNOUNCED_WITHIN), (block + 1) * BLOCK + 2 * LABELLED_WITHIN);
    if (!saidByPlace.has(key)) saidByPlace.set(key, lastEnd(kinds, asWords(near())) >= 0);
    return saidByPlace.get(key) === true;
  };
  return [
    ...knownTokensIn(text),
    ...cardsIn(text),
    ...seedsIn(text),
    ...linkTokensIn(text),
    ...announcedTokensIn(text, says),
    ...recoveryCodesIn(text, says),
    ...statedSecretsIn(text, says),
  ];
}

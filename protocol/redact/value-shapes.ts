// What a value looks like, which is the same in every language.

const DATE = /^\d{4}-\d\d-\d\d(?:[T ][\d:.]+(?:Z|[+-][\d:]+)?)?$/;
/** As in `iPhone15Pro` and `Q3_Report2026_v2b`. */
const NAME = /^[a-z]?(?:[A-Z][a-z]{2,})+\d{1,4}(?:[A-Z][a-z]{2,})*$|[_ -][A-Za-z][a-z]{5,}|^[A-Z]?[a-z]{6,}\d*[_ -]/;
const WORD =
  /^(?:\p{Lu}?\p{Ll}+(?:\p{Lu}\p{Ll}+)*|\p{Lu}{1,12}|[\p{Lo}\p{Lm}]+)?\d{0,4}(?:\p{Lu}\p{Ll}{2,})?$|^\d{1,9}$/u;
/** Visa, Mastercard and Mir, American Express, Diners, JCB, Discover and UnionPay. */
const ISSUED = /^(?:4\d{15}|(?:5[0-8]|2[2-7])\d{14}|3[47]\d{13}|3[068]\d{12}|35\d{14}|6\d{15}(?:\d{3})?)$/;

const countOf = (text: string, pattern: RegExp): number => text.match(pattern)?.length ?? 0;

/** Letters and digits, or the two cases, change places as they do in no word or name. Or it has hardly a vowel. */
export function looksRandom(text: string): boolean {
  if (DATE.test(text) || (text.length < 24 && NAME.test(text))) return false;
  if (countOf(text, /\d(?=[a-z])|[a-z](?=\d)/gi) >= 3) return true;
  if (text.length >= 8 && countOf(text, /[a-z](?=[A-Z\d])|[A-Z](?=[a-z\d])/g) >= text.length / 3) return true;
  const letters = countOf(text, /[a-z]/gi);
  return letters >= 14 && countOf(text, /[aeiouy]/gi) < letters / 5;
}

/** Words, short numbers and dates, as in `spring-2026`, `San Francisco` and `SAVE10`. */
export function isWordLike(text: string): boolean {
  if (DATE.test(text)) return true;
  const parts = text.split(/[\s\p{Pd}_.,/:+'’]+/u);
  return parts.every((part) => part.length <= 24 && WORD.test(part) && !looksRandom(part));
}

export const isEmail = (text: string): boolean => /^[\w.+-]+@[\w-]+(\.[a-z]{2,})+$/.test(text);

export const looksLikeUserName = (text: string): boolean =>
  isEmail(text) || (/^[\p{L}._ -]*\d{0,4}$/u.test(text) && isWordLike(text));

/** By its issuer's digits, its length and Luhn's check digit. */
export function isCardNumber(text: string): boolean {
  const digits = text.replace(/[ -]/g, "");
  if (!ISSUED.test(digits)) return false;
  const weighted = Array.from(digits, (digit, at) => Number(digit) * (2 - ((digits.length - at) % 2)));
  return weighted.reduce((sum, value) => sum + (value > 9 ? value - 9 : value), 0) % 10 === 0;
}

import { unescape as decodeLeniently } from "node:querystring";
import { setRecent } from "../../common/recent-set.ts";
import { isWordLike, looksRandom } from "./value-shapes.ts";
import { vocabulary } from "./vocabulary.ts";
import { WORDS } from "./words.ts";

export const VOCABULARY = vocabulary(Object.values(WORDS));

/**
 * What a key says of its value. `secret` and `token` say that it is one. `near` has such a word without being about it,
 * as `token_count` has. `code` and `key` leave it to the value, and `id` explains a random one.
 */
export type NameKind = "secret" | "token" | "near" | "code" | "key" | "id" | "plain";

const MAX_NAME = 100;
const MAX_CACHED = 4096;
const kindsByName = new Map<string, NameKind>();

function lookUp(name: string): NameKind {
  // `session[email]` is an email.
  const words = VOCABULARY.asWords(/\[([^\]]*[^\]\d][^\]]*)\]$/.exec(name)?.[1] ?? name);
  const kind = VOCABULARY.secretKindOf(words);
  if (kind) return kind === "token" ? kind : "secret";
  if (VOCABULARY.has("bareCode", words)) return "code";
  if (VOCABULARY.has("bareKey", words)) return "key";
  const [secretEnd, idEnd] = [VOCABULARY.lastEnd(["password", "token"], words), VOCABULARY.lastEnd(["id"], words)];
  return idEnd > secretEnd ? "id" : secretEnd >= 0 ? "near" : "plain";
}

export function kindOfName(given: string): NameKind {
  const name = given.slice(-MAX_NAME);
  const known = kindsByName.get(name);
  if (known) return known;
  const kind = lookUp(name);
  setRecent(kindsByName, name, kind, MAX_CACHED);
  return kind;
}

/** Whether a key such as `password`, `apiKey` or `X-Amz-Signature` says so of whatever stands under it. */
export const namesCredential = (name: string): boolean => /^(secret|token)$/.test(kindOfName(name));

export function isCredential(name: string, value: string): boolean {
  if (value === "") return false;
  switch (kindOfName(name)) {
    case "secret":
      return true;
    case "token":
      // `max_tokens=5` is a count.
      return !(/tokens$/i.test(name) ? /^\d+$/ : /^\d{1,4}$/).test(value);
    case "near":
      return value.length >= 16 && !/[\s/]/.test(value) && looksRandom(value);
    case "code":
      return /^\d{6,8}$/.test(value) || isKeyLike(value);
    case "key":
      return isKeyLike(value);
    default:
      return false;
  }
}

const isKeyLike = (value: string): boolean => value.length >= 8 && !/\s/.test(value) && !isWordLike(value);

/** A script gives such names to messages, selectors and paths too. */
export function isTokenInCode(name: string, value: string): boolean {
  if (!/^(?!https?:)[\w+!@$%*-][\w+/=.:|%~!@#$^&*?-]{5,}$/.test(value) || !namesCredential(name)) return false;
  return (
    (value.length >= 16 && looksRandom(value)) ||
    (/\d/.test(value) && /[a-z]/i.test(value) && (kindOfName(name) === "secret" || !isWordLike(value)))
  );
}

/** A number, a hash, a UUID or a short key. A longer one in mixed case is a token, whatever it is called. */
const isId = (name: string, value: string): boolean =>
  kindOfName(name) === "id" && !(value.length >= 32 && /[G-Z]/.test(value) && /[g-z]/.test(value));

/** For a value that a page carries and does not show. */
export function isHiddenToken(name: string, value: string): boolean {
  if (isCredential(name, value)) return true;
  const isOneToken = /^(?!\/\w+\/|https?:)[\w+/=.:|%~$\\-]{12,}$/.test(value) && !/\.[a-z]{2,5}$/.test(value);
  const isRandom = looksRandom(value) || (/^[A-Za-z\d]{16,}$/.test(value) && !/^\d{16,19}$/.test(value));
  return isOneToken && isRandom && !isId(name, value) && !isWordLike(value);
}

/**
 * What is worth searching for of a value that was withheld under this name. A setting such as `lang=en-US` is not, and
 * nor is an id, since the app's URLs are made of them.
 */
export function searchableParts(value: string, name: string): string[] {
  if (isId(name, value)) return [];
  const plain = decodeLeniently(value).replace(/^(?:Bearer|Basic|Token) |^"|"$/gi, "");
  if (/^(\/\w+\/|https?:)|[\s{}&;,"]/.test(plain)) return (plain.match(/[\w+-]{16,}/g) ?? []).filter(looksRandom);
  const isMixed = /\d/.test(plain) && /[a-z]/i.test(plain);
  const isUnlikeAWord = namesCredential(name)
    ? plain.length >= (isMixed ? 8 : 16)
    : !isWordLike(plain) && plain.length >= (looksRandom(plain) ? 10 : isMixed ? 16 : Number.POSITIVE_INFINITY);
  // A signed cookie is its token and more, and a form carries the token alone.
  return isUnlikeAWord ? [plain, ...plain.split(/[|:.]/).filter((part) => part.length >= 16 && looksRandom(part))] : [];
}

/** Test accounts often have one word for both user name and password. */
export function namesUser(name: string): boolean {
  const words = VOCABULARY.asWords(name);
  const mentionsUser = /user|login|account|name|^(u|id)$/.test(words) || VOCABULARY.lastEnd(["user"], words) >= 0;
  return mentionsUser && VOCABULARY.lastEnd(["password", "code", "card", "answer", "token", "bareCode"], words) < 0;
}

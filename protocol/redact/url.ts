export const REDACTED = "<redacted>";

const CREDENTIAL_WORDS = new Set(
  `pass pw pwd passcode passphrase auth authorization credential credentials sig signature hmac jwt otp totp pin
  cvv cvc csc sid session sessionid jsessionid phpsessid assertion samlresponse bearer cookie verifier
  csrf xsrf`.split(/\s+/),
);
const CREDENTIAL_PARTS =
  /passw(or)?d|secret(?!ar)|token(?!iz)(?!(?<=(max|num|total|put|prompt|completion)token)s)|(api|access|private|subscription|license)key|(auth|verification|security|onetime|reset)code|(card|cc)num/;
// Alone these are credentials (OAuth's `code`); inside `zip_code` or `sort_key` they are not.
const CREDENTIAL_NAMES = new Set(["code", "key", "ticket", "oobcode", "keypairid", "policy"]);

/** Whether a key such as `password`, `apiKey` or `X-Amz-Signature` says that its value is a credential. */
export function namesCredential(key: string): boolean {
  const words = key
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .split(/[^a-z]+/);
  return words.some((word) => CREDENTIAL_WORDS.has(word)) || CREDENTIAL_PARTS.test(words.join(""));
}

export function mayNameCredential(key: string): boolean {
  return CREDENTIAL_NAMES.has(key.toLowerCase().replace(/[^a-z]/g, ""));
}

function decoded(text: string): string {
  return text.replace(/%([0-7][0-9a-f])/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
}

// A whole URL may hold spaces and quotes as an agent wrote them; within prose those end it.
const SHAPES = {
  whole: { user: /(:\/\/)([^/?#]*)@/g, pair: /([?&#;])([^?&#;=/]{1,100})=([^&#]+)/g },
  prose: { user: /(:\/\/)([^\s/?#"]*)@/g, pair: /([?&#;])([^\s?&#;=/"'<>]{1,100})=(?!=)([^\s&#"`<>]+)/g },
};

/** Hears of each value that is taken out, and the name that it stood under. */
export type OnCredential = (value: string, name: string) => void;

function redact(text: string, shape: (typeof SHAPES)["whole"], depth: number, onCredential?: OnCredential): string {
  const withoutPassword = text.replace(shape.user, (all, slashes: string, user: string) => {
    const colon = user.indexOf(":");
    if (colon >= 0 || user.length >= 20) onCredential?.(user.slice(colon + 1), "password");
    if (colon >= 0) return `${slashes}${user.slice(0, colon)}:${REDACTED}@`;
    // With no password, a long user name is how access tokens are passed.
    return user.length >= 20 ? `${slashes}${REDACTED}@` : all;
  });
  return withoutPassword.replace(shape.pair, (all, lead: string, key: string, value: string) => {
    const name = decoded(key);
    if (namesCredential(name) || mayNameCredential(name)) {
      onCredential?.(value, name);
      return `${lead}${key}=${REDACTED}`;
    }
    if (depth === 0) return all;
    // A value may be a URL of its own, as in `?next=…`, written plainly or encoded.
    const plain = redact(value, shape, depth - 1, onCredential);
    const inner = decoded(plain);
    const hidesCredential = inner !== plain && redact(inner, SHAPES.whole, depth - 1, onCredential) !== inner;
    return `${lead}${key}=${hidesCredential ? REDACTED : plain}`;
  });
}

/** Takes the password and the values of credential-naming keys out of a URL, and changes nothing else. */
export function redactUrl(url: string): string {
  return redact(url, SHAPES.whole, 3);
}

/** The same for each URL within a piece of text. */
export function redactUrlsIn(text: string): string {
  return /[=@]/.test(text) ? redact(text, SHAPES.prose, 3) : text;
}

/** Tells `onCredential` of what `redactUrlsIn` would take out. */
export function findUrlCredentials(text: string, onCredential: OnCredential): void {
  if (/[=@]/.test(text)) redact(text, SHAPES.prose, 3, onCredential);
}

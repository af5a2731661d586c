import { namesCredential, REDACTED, redactUrlsIn } from "../../protocol/redact/url.ts";
import { redactBody, type Scrub } from "./http.ts";
import type { SecretStore } from "./store.ts";
import { knownTokensIn, looksRandom } from "./tokens.ts";

const FIELD_TAG = /<(?:input|meta)\b[^<>]*>/gi;
const FIELD_NAME = /\s(?:name|id|type|autocomplete)\s*=\s*["']?([^"'\s>]*)/gi;
const FIELD_VALUE = /(\s(?:value|content)\s*=\s*)(?:"([^"]+)"|'([^']+)'|([^\s"'>]+))/gi;
/** As in `csrfToken: '…'`, `"token":"…"` and `data-token="…"`. */
const QUOTED_VALUE = /["']([\w+/=.:|%~-]{16,2048})\\?["']/g;
const KEY_BEFORE = /([\w-]+)\\?["']?\s*[:=]\s*\\?$/;

/** The text of serialised HTML. An element that never closes runs to the end, which keeps this linear. */
export function textOfHtml(html: string, between = ""): string {
  return html.replace(/<(script|style)\b.*?(?:<\/\1>|$)|<!--.*?(?:-->|$)|<[^<>]*>/gs, between);
}

function learnQuotedCredentials(code: string, secrets: SecretStore): void {
  for (const { 1: value = "", index } of code.matchAll(QUOTED_VALUE)) {
    const key = looksRandom(value) && KEY_BEFORE.exec(code.slice(Math.max(0, index - 64), index))?.[1];
    if (key && namesCredential(key)) secrets.learnCredential(value, key);
  }
}

function redactField(tag: string, secrets: SecretStore): string {
  const names = Array.from(tag.matchAll(FIELD_NAME), ([, name = ""]) => name);
  const name = names.find((each) => namesCredential(each) || /^(one-time-code|cc-)/.test(each));
  if (name === undefined || names.some((each) => /^(submit|button|checkbox|radio)$/i.test(each))) return tag;
  return tag.replace(FIELD_VALUE, (_, lead: string, ...values: (string | undefined)[]) => {
    secrets.learnCredential(values[0] ?? values[1] ?? values[2] ?? "", name);
    return `${lead}"${REDACTED}"`;
  });
}

/** A response's text with its credentials and known secrets taken out. */
export function redactResponse(text: string, mimeType: string, secrets: SecretStore, scrub: Scrub): string {
  // Code is full of words such as "token" and of pairs such as `;key=`. Read as prose, it would not run again.
  if (/script|css/.test(mimeType)) {
    learnQuotedCredentials(text, secrets);
    return secrets.scrubKnown(text, knownTokensIn(text));
  }
  const structured = redactBody(text, mimeType, scrub);
  if (structured !== undefined) return structured;
  learnQuotedCredentials(text, secrets);
  if (!/html|xml/.test(mimeType)) return redactUrlsIn(scrub.text(text));

  const marked = text.replace(FIELD_TAG, (tag) => redactField(tag, secrets));
  // What a page says of a token is read without the markup in between.
  secrets.scrub(textOfHtml(marked, " ").replace(/\s+/g, " "));
  const redactLink = (link: string): string => redactUrlsIn(scrub.text(link));
  const linked = marked.replace(/(?<=\b(?:href|src|action)=["'])[^"'<>]+|\bhttps?:\/\/[^\s"'`<>]+/g, redactLink);
  const kept = secrets.scrubKnown(linked, knownTokensIn(linked));
  // A secret that tags split is whole on the screen.
  const shown = textOfHtml(kept.replaceAll(REDACTED, "\0"));
  return secrets.scrubKnown(shown) === shown ? kept : REDACTED;
}

import { mapStrings } from "../../common/json.ts";
import type { Header, RequestLine } from "../../protocol/network.ts";
import { findUrlCredentials, REDACTED } from "../../protocol/redact/url.ts";
import { findHeaderCredentials, redactBody, redactHeader, redactRequestUrl, type Scrub } from "./http.ts";
import type { SecretStore } from "./store.ts";

const MAX_HEADERS = 128;

/** `onScrubbed` hears that text was lost to a known secret. */
export function scrubWith(secrets: SecretStore, onScrubbed: () => void = () => {}): Scrub {
  const text = (given: string): string => {
    const kept = secrets.scrub(given);
    if (kept !== given) onScrubbed();
    findUrlCredentials(kept, secrets.learnCredential);
    return kept;
  };
  const value = (given: string, key: string): string => {
    if (!secrets.isSecretValue(key, given)) return text(given);
    onScrubbed();
    return REDACTED;
  };
  return { text, value, onCredential: secrets.learnCredential };
}

/** `Redactor.request`. A field that is not named here is scrubbed as plain text. */
export function redactRequest(request: RequestLine, secrets: SecretStore, sentAt: number | undefined): RequestLine {
  let { scrubbed } = request;
  const scrub = scrubWith(secrets, () => (scrubbed = true));
  const { text, value } = scrub;
  const sent: Scrub = {
    ...scrub,
    value(given, key) {
      if (sentAt !== undefined) secrets.guessable.noteSent(key, given, sentAt);
      return value(given, key);
    },
  };
  const redactHeaders = (list: Header[]): Header[] =>
    list.slice(0, MAX_HEADERS).map((header) => redactHeader(header, scrub));

  const { at, tab, worker, type, method, link, url, headers, body, response, ...unlisted } = request;
  findHeaderCredentials([...headers, ...(response?.headers ?? [])], secrets.learnCredential);
  const contentType = headers.find(({ name }) => /^content-type$/i.test(name))?.value ?? "";
  const kept = body?.text === undefined ? undefined : redactBody(body.text, contentType, sent);
  const result: RequestLine = {
    at,
    tab,
    ...(worker && { worker }),
    type,
    method,
    url: redactRequestUrl(url, sent),
    headers: redactHeaders(headers),
    ...mapStrings(unlisted, text),
    ...(link && { link }),
    ...(body && { body: { length: body.length, ...(kept !== undefined && { text: kept }) } }),
  };
  if (response) {
    const { headers: answered, redirect, body: content, ...rest } = response;
    result.response = {
      ...mapStrings(rest, text),
      headers: redactHeaders(answered),
      ...(redirect && { redirect: redactRequestUrl(redirect, scrub) }),
      ...(content && { body: content }),
    };
  }
  return scrubbed ? { ...result, scrubbed } : result;
}

/** For a request from a page whose secret fields could not be read afterwards. It keeps little but its origin. */
export function inDoubt({ body, response, ...line }: RequestLine): RequestLine {
  const bare = (url: string): string => url.replace(/^(\w+:\/\/[^/]*\/).+/s, `$1${REDACTED}`);
  const headers = line.headers.filter(({ name }) => !/^(referer|:path)$/i.test(name));
  const answer = response && {
    ...response,
    headers: [],
    ...(response.redirect && { redirect: bare(response.redirect) }),
  };
  return {
    ...line,
    url: bare(line.url),
    headers,
    ...(body && { body: { length: body.length } }),
    ...(answer && { response: answer }),
    scrubbed: true,
  };
}

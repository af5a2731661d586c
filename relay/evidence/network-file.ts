import { join } from "node:path";
import type { Diagnostics } from "../../common/diagnostics.ts";
import { codeOf } from "../../common/errors.ts";
import { NEWLINE } from "../../common/split.ts";
import { NETWORK_FILE } from "../../protocol/log-folder.ts";
import type { Header, RequestLine } from "../../protocol/network.ts";
import { findUrlCredentials, REDACTED } from "../../protocol/redact/url.ts";
import { AppendFile } from "../log/append-file.ts";
import { findHeaderCredentials, redactBody, redactHeader, redactRequestUrl, type Scrub } from "../privacy/http.ts";
import type { SecretStore } from "../privacy/store.ts";

const MAX_BODY = 64 * 1024;
const MAX_TEXT = 8 * 1024;
const MAX_HEADERS = 128;

const cut = (text: string, limit: number): string => text.slice(0, limit).toWellFormed();

/** `browser-network.jsonl`, and the redaction that each of its lines passes. */
export class NetworkFile {
  readonly #path: string;
  readonly #secrets: SecretStore;
  readonly #diagnostics: Diagnostics;
  #file: AppendFile | undefined;
  #isFailing = false;
  #closed = false;

  constructor(logDir: string, secrets: SecretStore, diagnostics: Diagnostics) {
    this.#path = join(logDir, NETWORK_FILE);
    this.#secrets = secrets;
    this.#diagnostics = diagnostics;
  }

  /** Learns the cookies and tokens in headers as they are reported, which may be long before their line is written. */
  noteHeaders(headers: Header[]): void {
    findHeaderCredentials(headers, this.#secrets.learnCredential);
  }

  /**
   * Takes out what is known to be secret just now. It can be done again, and cuts nothing. `sentAt` is given for a
   * request whose values a script or a form made up.
   */
  redact(request: RequestLine, sentAt?: number): RequestLine {
    const secrets = this.#secrets;
    let { scrubbed } = request;
    const text = (given: string): string => {
      const kept = secrets.scrub(given);
      if (kept !== given) scrubbed = true;
      findUrlCredentials(kept, secrets.learnCredential);
      return kept;
    };
    const value = (given: string, key: string): string => {
      if (!secrets.isSecretValue(key, given)) return text(given);
      scrubbed = true;
      return REDACTED;
    };
    const scrub: Scrub = { text, value, onCredential: secrets.learnCredential };
    const sent: Scrub = {
      ...scrub,
      value(given, key) {
        if (sentAt !== undefined) secrets.guessable.noteSent(key, given, sentAt);
        return value(given, key);
      },
    };
    this.noteHeaders([...request.headers, ...(request.response?.headers ?? [])]);
    const url = (given: string): string => redactRequestUrl(given, scrub);
    const headers = (list: Header[]): Header[] =>
      list.slice(0, MAX_HEADERS).map((header) => redactHeader(header, scrub));
    const { body, response } = request;
    const type = request.headers.find(({ name }) => /^content-type$/i.test(name))?.value ?? "";
    const kept = body?.text === undefined ? undefined : redactBody(body.text, type, sent);
    const result: RequestLine = {
      ...request,
      url: redactRequestUrl(request.url, sent),
      headers: headers(request.headers),
    };
    if (body) result.body = { length: body.length, ...(kept !== undefined && { text: kept }) };
    if (response) {
      const { statusText, redirect } = response;
      result.response = {
        ...response,
        statusText: text(statusText),
        headers: headers(response.headers),
        ...(redirect && { redirect: url(redirect) }),
      };
    }
    return scrubbed ? { ...result, scrubbed } : result;
  }

  write(requests: RequestLine[]): void {
    if (this.#closed) return;
    const lines = requests.map((request) => {
      const { body, ...line } = this.redact(request);
      const text =
        body?.text === undefined
          ? {}
          : { text: cut(body.text, MAX_BODY), ...(body.text.length > MAX_BODY && { cut: true }) };
      const bounded = (key: string, value: unknown): unknown =>
        typeof value === "string" && key !== "text" ? cut(value, MAX_TEXT) : value;
      return `${JSON.stringify({ ...line, body: body && { ...body, ...text } }, bounded)}\n`;
    });
    try {
      (this.#file ??= this.#open()).append(lines.join(""));
      this.#isFailing = false;
    } catch (error) {
      if (!this.#isFailing) this.#diagnostics.warn(`requests cannot be written (${codeOf(error)}), and are being lost`);
      this.#isFailing = true;
    }
  }

  close(): void {
    this.#closed = true;
    this.#file?.close();
  }

  /** A kill may have left half a line. */
  #open(): AppendFile {
    const file = new AppendFile(this.#path);
    if (file.size > 0 && file.read(file.size - 1, file.size)[0] !== NEWLINE) file.append("\n");
    return file;
  }
}

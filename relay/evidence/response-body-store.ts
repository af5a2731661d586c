import { hash } from "node:crypto";
import { setRecent } from "../../common/recent-set.ts";
import { ignore, within } from "../../common/promise-helpers.ts";
import type { KeptBody } from "../../protocol/request-line-schema.ts";
import type { CdpConnection } from "../cdp/cdp-connection.ts";
import type { SessionState } from "../cdp/session-state.ts";
import type { PrivacyGate } from "../privacy/privacy-gate.ts";
import type { ContentAddressedFolder } from "./content-store.ts";
import { type Answered, bodyText, type FetchedBody } from "./request-in-flight.ts";

const TEXT_TYPE = /^text\/|json|xml|(java|ecma)script|x-www-form-urlencoded/;
const FETCH_MS = 2000;
const MAX_REMEMBERED = 4096;

/** The text of responses. Pages load the same scripts again and again, so each is fetched and scrubbed once. */
export class ResponseBodyStore {
  readonly maxBytes: number;
  readonly #store: ContentAddressedFolder;
  readonly #gate: PrivacyGate;
  /** A body is found by the hash of its text, or by the address of a response that may come from a cache. */
  readonly #keptByKey = new Map<string, Promise<KeptBody>>();

  constructor(store: ContentAddressedFolder, gate: PrivacyGate, maxBytes: number) {
    this.#store = store;
    this.#gate = gate;
    this.maxBytes = maxBytes;
  }

  beginEpisode(): void {
    this.#store.beginEpisode();
    this.#keptByKey.clear();
  }

  async fetch(
    link: CdpConnection,
    session: SessionState,
    requestId: string,
    { mimeType, url, date, isCached, size }: Answered,
  ): Promise<FetchedBody> {
    if (!TEXT_TYPE.test(mimeType)) return { missing: "binary" };
    const address = `${date} ${url}`;
    const known = isCached && this.#keptByKey.get(address);
    if (known) return known;
    if (size > this.maxBytes) return { missing: "too_large" };
    if (this.#store.isFull) return this.#store.turnDown();
    const asked = link.call(session, "Network.getResponseBody", { requestId }).catch(ignore);
    const got = await within(FETCH_MS, asked, undefined);
    if (!got) return { missing: "gone" };
    const text = got.base64Encoded ? bodyText(Buffer.from(got.body, "base64")) : got.body;
    return text.length > this.maxBytes ? { missing: "too_large" } : { text, mimeType, address };
  }

  /** Call this once its page's secret fields have been read. */
  async keep(body: FetchedBody): Promise<KeptBody> {
    if (!("text" in body)) return body;
    const { text, mimeType, address } = body;
    const digest = hash("sha256", text);
    const kept = this.#keptByKey.get(digest) ?? this.#write(text, mimeType);
    for (const key of [digest, address]) setRecent(this.#keptByKey, key, kept, MAX_REMEMBERED);
    return kept;
  }

  async #write(text: string, mimeType: string): Promise<KeptBody> {
    // A turn of its own, so that commands pass between the bodies of one page.
    await new Promise(setImmediate);
    const { file, missing } = await this.#store.keep(Buffer.from(this.#gate.response(text, mimeType)), "txt");
    return missing ? { missing } : { file };
  }
}

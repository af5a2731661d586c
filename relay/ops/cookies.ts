import type { Protocol } from "devtools-protocol";
import { ignore } from "../../common/promise-helpers.ts";
import type { Cookie, NewCookie } from "../../protocol/browser-state-schemas.ts";
import type { Lease } from "../state/contexts.ts";
import { badValue, type Handlers, inContext, type OpContext } from "./op-context.ts";

type CookieParam = Protocol.Network.CookieParam;

const LOOPBACK = new Set(["localhost", "127.0.0.1", "[::1]"]);

function fitsUrl({ domain, path, secure }: Cookie, { hostname, pathname, protocol }: URL): boolean {
  const isInDomain = `.${hostname}`.endsWith(domain.startsWith(".") ? domain : `.${domain}`);
  return isInDomain && pathname.startsWith(path) && (!secure || protocol === "https:" || LOOPBACK.has(hostname));
}

export async function readCookies({ client, runtime }: OpContext, lease: Lease | undefined): Promise<Cookie[]> {
  const { cookies } = await client.send("Storage.getCookies", inContext(lease));
  return cookies.map(({ name, value, domain, path, expires, httpOnly, secure, sameSite = "Lax", partitionKey }) => {
    runtime.secrets.learnCredential(value, name);
    return { name, value, domain, path, expires, httpOnly, secure, sameSite, ...(partitionKey && { partitionKey }) };
  });
}

function asParam({ max_age: maxAge, ...given }: NewCookie, where: string): CookieParam {
  const cookie = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
  const { url, domain, expires, ...rest } = cookie as unknown as CookieParam;
  if (!url && !domain) throw badValue(`"${where}" needs "url" or "domain"`);
  if (typeof maxAge === "number" && expires !== undefined)
    throw badValue(`"${where}" cannot have both "expires" and "max_age"`);
  const end = typeof maxAge === "number" ? Date.now() / 1000 + maxAge : expires;
  return {
    ...(url && { url }),
    ...(domain && { domain, path: "/" }),
    ...(end !== undefined && end !== -1 && { expires: Math.max(end, 1) }),
    ...rest,
  };
}

/**
 * Chromium drops some cookies without a word and keeps the rest, so each is tried first in a context made for that.
 * `where` names the list in an error.
 */
export async function checkCookies(
  { browser: { link } }: OpContext,
  given: NewCookie[],
  where: string,
): Promise<CookieParam[]> {
  const cookies = given.map((cookie, index) => asParam(cookie, `${where}.${index}`));
  if (cookies.length === 0) return cookies;
  const trial = await link.call(link.root, "Target.createBrowserContext", { disposeOnDetach: true });
  try {
    for (const [index, cookie] of cookies.entries()) {
      // As a session cookie, since one that has expired is a way to delete another.
      const { expires: _expires, ...lasting } = cookie;
      await link.call(link.root, "Storage.clearCookies", trial);
      await link.call(link.root, "Storage.setCookies", { ...trial, cookies: [lasting] }).catch(ignore);
      const kept = await link.call(link.root, "Storage.getCookies", trial);
      if (kept.cookies.length === 0) throw badValue(`Chromium refuses "${where}.${index}"`);
    }
    return cookies;
  } finally {
    link.tell(link.root, "Target.disposeBrowserContext", trial);
  }
}

export async function writeCookies(
  opContext: OpContext,
  lease: Lease | undefined,
  cookies: CookieParam[],
): Promise<void> {
  for (const { name, value } of cookies) opContext.runtime.secrets.learnSeeded(value, name);
  if (cookies.length > 0) await opContext.client.send("Storage.setCookies", { cookies, ...inContext(lease) });
}

export const COOKIE_OPS: Handlers<`cookies/${"get" | "set" | "delete"}`> = {
  async "cookies/get"(opContext, { urls = [], context }) {
    const bad = urls.findIndex((url) => !URL.canParse(url));
    if (bad >= 0) throw badValue(`"urls.${bad}" is not a URL`);
    const fits = (cookie: Cookie): boolean => urls.length === 0 || urls.some((url) => fitsUrl(cookie, new URL(url)));
    return { cookies: (await readCookies(opContext, opContext.lease(context))).filter(fits) };
  },

  async "cookies/set"(opContext, { cookies, context }) {
    await writeCookies(opContext, opContext.lease(context), await checkCookies(opContext, cookies, "cookies"));
    return {};
  },

  async "cookies/delete"(opContext, { context, ...wanted }) {
    const lease = opContext.lease(context);
    const fields = Object.entries(wanted) as [keyof typeof wanted, string][];
    const doomed = (await readCookies(opContext, lease)).filter((cookie) =>
      fields.every(([field, value]) => cookie[field] === value),
    );
    // Chromium wants a name or a value.
    const expired = doomed.map((cookie) => ({ ...cookie, value: cookie.name ? "" : "-", expires: 1 }));
    await writeCookies(opContext, lease, expired);
    return { deleted: doomed.length };
  },
};

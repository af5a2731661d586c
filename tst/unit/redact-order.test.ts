import fc from "fast-check";
import { expect, test } from "vitest";
import { DEFAULT_LIMITS } from "../../relay/limits.ts";
import { SecretObserver } from "../../relay/privacy/secret-observer.ts";
import { Redactor } from "../../relay/privacy/redactor.ts";
import { SecretStore } from "../../relay/privacy/store.ts";

const tokens = fc.stringMatching(/^([a-z]\d[A-Z]){7,12}$/);
const line = (action) => (walker) => walker.line({ action });
const request = (fields) => (walker) => walker.request({ url: "/", headers: [], ...fields });

/** Some of these give a token away, and the others hold it where it looks like any id. */
const PLACES = [
  (token) => line({ url: `https://a.test/items/${token}` }),
  (token) => line({ url: `https://a.test/passwort-zuruecksetzen/${token}` }),
  (token, other) => line({ error: `no ${other} at /x?api_key=${token}${other}` }),
  (token) => line({ result: `- text: API-Schlüssel ${token}` }),
  (token) => line({ args: { function: `send({password: '${token}'})`, note: btoa(token) } }),
  (token, other) => request({ headers: [{ name: "Cookie", value: `s=${token}.${other}; lang=de` }] }),
  (token, other) => request({ url: `/q?x=${token}`, body: { text: JSON.stringify({ a: other, auth: { b: token } }) } }),
  (token, other) => (walker) => walker.response(`<input type=hidden name=z value=${token}><p>${other}`, "text/html"),
  (token) => (walker) => walker.consoleValue(`{"id":"${token}"}`),
];

function redactAll(values, observed, redacted) {
  const store = new SecretStore(DEFAULT_LIMITS);
  const [observer, redactor] = [new SecretObserver(store), new Redactor(store)];
  for (const index of observed) values[index](observer);
  const { version } = store;
  const results = [];
  for (const index of redacted) results[index] = values[index](redactor);
  expect(store.version).toBe(version);
  return JSON.stringify(results);
}

test("the same values, observed and redacted in any order, give the same bytes", () => {
  const picks = fc.array(fc.tuple(fc.constantFrom(...PLACES), fc.nat(3), fc.nat(3)), { minLength: 12, maxLength: 12 });
  const inOrder = [...Array(12).keys()];
  const shuffled = fc.shuffledSubarray(inOrder, { minLength: 12 });
  const pool = fc.array(tokens, { minLength: 4, maxLength: 4 });
  let gaps = 0;
  const property = fc.property(pool, picks, shuffled, shuffled, (known, picked, observed, redacted) => {
    const values = picked.map(([place, first, second]) => place(known[first], known[second]));
    const expected = redactAll(values, inOrder, inOrder);
    gaps += expected.split("<redacted>").length - 1;
    expect(redactAll(values, observed, redacted)).toBe(expected);
  });
  fc.assert(property, { seed: 27, numRuns: 300 });
  expect(gaps).toBeGreaterThan(300 * 10);
});

import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Scrubber } from "../../protocol/redact/scrubber.ts";
import { Redactor } from "../../relay/privacy/redactor.ts";
import { KeystrokeBuffer } from "../../relay/privacy/keystroke-buffer.ts";
import { SecretStore } from "../../relay/privacy/store.ts";
import { callLine } from "../../relay/privacy/redact-call-line.ts";
import { CallTypingRecord } from "../../relay/privacy/typed-text.ts";
import { newGate, newTab } from "../support/ledger.ts";

const RUNS = { seed: 3, numRuns: 1500 };
const pieces = fc.constantFrom(..."abcXYZ019 \"'&<>%+/\\=#?é€\n\t".split(""), "😀", "%41", "&amp;", "\\n", "\\u0041");
const secrets = fc.array(pieces, { minLength: 6, maxLength: 14 }).map((parts) => `q${parts.join("")}q`);

const form = (text) => new URLSearchParams({ x: text }).toString().slice(2);
const json = (text) => JSON.stringify(text).slice(1, -1);
const ENCODINGS = {
  raw: (text) => text,
  json,
  "JSON twice": (text) => json(json(text)),
  "ASCII JSON": (text) => json(text).replace(/[^ -~]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`),
  html: (text) =>
    text.replaceAll("&", "&amp;").replaceAll('"', "&quot;").replaceAll("<", "&lt;").replaceAll("'", "&#39;"),
  "numeric HTML": (text) => Array.from(text, (c) => `&#x${c.codePointAt(0).toString(16)};`).join(""),
  percent: encodeURIComponent,
  "lower-case percent": (text) => encodeURIComponent(text).replace(/%../g, (escape) => escape.toLowerCase()),
  "every byte in percent": (text) => Buffer.from(text).toString("hex").replace(/../g, "%$&"),
  encodeURI,
  form,
  "form in percent": (text) => encodeURIComponent(form(text)),
  "JSON in percent": (text) => encodeURIComponent(json(text)),
};

describe("the scrubber", () => {
  test.each(Object.keys(ENCODINGS))("takes out a secret written as %s, and nothing around it", (name) => {
    const property = fc.property(secrets, (secret) => {
      expect(new Scrubber([secret]).scrub(`before|${ENCODINGS[name](secret)}|after`)).toBe("before|<redacted>|after");
    });
    fc.assert(property, RUNS);
  });

  test("takes every bit of a secret out of base64, at any offset and in either alphabet", () => {
    const around = fc.stringMatching(/^[m-p:]{0,7}$/);
    const property = fc.property(
      secrets,
      around,
      around,
      fc.constantFrom("base64", "base64url"),
      fc.constantFrom(ENCODINGS.raw, form, json),
      fc.boolean(),
      (secret, before, after, alphabet, inner, inUrl) => {
        const encoded = Buffer.from(before + inner(secret) + after).toString(alphabet);
        const scrubbed = new Scrubber([secret]).scrub(inUrl ? encodeURIComponent(encoded) : encoded);
        const [head, tail, ...more] = decodeURIComponent(scrubbed).replace(/=+$/, "").split("<redacted>");
        // What is left has no room for more than the bits of its neighbours.
        expect([head.length * 6 <= before.length * 8, tail.length * 6 < after.length * 8 + 6, more]).toEqual([
          true,
          true,
          [],
        ]);
      },
    );
    fc.assert(property, RUNS);
  });

  test("leaves no part of secrets that overlap or hold one another, in whichever order they were learned", () => {
    const cuts = fc
      .uniqueArray(fc.integer({ min: 4, max: 20 }), { minLength: 2, maxLength: 2 })
      .map((pair) => pair.sort((a, b) => a - b));
    const property = fc.property(fc.stringMatching(/^[g-z]{24}$/), cuts, fc.boolean(), (text, [from, to], reversed) => {
      const overlapping = [text.slice(0, to), text.slice(from), text.slice(from - 4, from)];
      expect(new Scrubber(reversed ? overlapping.toReversed() : overlapping).scrub(`1${text}2`)).toBe("1<redacted>2");
    });
    fc.assert(property, RUNS);
  });

  test("leaves text without the secret as it is", () => {
    const property = fc.property(
      fc.string({ unit: pieces }),
      (text) => void expect(new Scrubber(["hunter2"]).scrub(text)).toBe(text),
    );
    fc.assert(property, RUNS);
  });

  test("knows a form sent by a page with no charset, and the start of a long secret that a tool shortened", () => {
    expect(new Scrubber(["café €5 ☃"]).scrub("?p=caf%E9+%805+%26%239731%3B&n=1")).toBe("?p=<redacted>&n=1");
    const long = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    expect(new Scrubber([long]).scrub(`value="${long.slice(0, 48)}…"`)).toBe('value="<redacted>…"');
  });

  test("does not search for values under 4 characters", () => {
    expect(new Scrubber(["abc", "wxyz"]).scrub("abc wxyz")).toBe("abc <redacted>");
  });
});

function storeWith(values, limits = {}) {
  const store = new SecretStore({ secrets: 100, secretCharacters: 10_000, ...limits });
  for (const value of values) store.learn(value);
  return store;
}

describe("the redaction step", () => {
  test("scrubs before it cuts, so that a secret across a cut leaves nothing", () => {
    const places = fc.constantFrom(["error", 300], ["url", 2048], ["result", 65_536]);
    const property = fc.property(
      secrets,
      places,
      fc.integer({ min: 1, max: 12 }),
      fc.constantFrom(...Object.values(ENCODINGS)),
      (secret, [field, limit], inside, encode) => {
        const text = ".".repeat(limit - inside) + encode(secret) + ".".repeat(50);
        const { action } = new Redactor(storeWith([secret])).line({ action: { [field]: text } });
        expect((action[field].cut ?? action[field]).replace(/^\.+|\.*…?$/g, "")).toSatisfy((left) =>
          "<redacted>".startsWith(left),
        );
        expect(action.scrubbed).toBe(true);
      },
    );
    fc.assert(property, { ...RUNS, numRuns: 300 });
  });

  test("touches free text alone, and marks the lines that it changed", () => {
    const redactor = new Redactor(storeWith(["ABCD"]));
    const fixed = { who: "ABCD", tool: "ABCD", call: "ABCD", method: "ABCD", tab: "ABCD" };
    expect(redactor.line({ action: { ...fixed, params: { frameId: "ABCD", ABCD: 1 } } }).action).not.toHaveProperty(
      "scrubbed",
    );
    expect(
      redactor.line({ action: { ...fixed, url: "/ABCD", args: { ABCD: ["ABCD"], userId: "ABCD" } } }).action,
    ).toEqual({
      ...fixed,
      url: "/<redacted>",
      args: { ABCD: ["<redacted>"], userId: "<redacted>" },
      scrubbed: true,
    });
  });

  test("scrubs a URL that it has seen before against a secret learned since", () => {
    const store = storeWith([]);
    const redactor = new Redactor(store);
    const url = () => redactor.line({ tab: { url: "/hunter2" } }).tab.url;
    expect(url()).toBe("/hunter2");
    store.learn("hunter2");
    expect(url()).toBe("/<redacted>");
  });

  test("keeps any line small", () => {
    const wide = Object.fromEntries(
      Array.from({ length: 50_000 }, (_, n) => [`key${n}`, "\0".repeat(70_000).slice(0, n < 20 ? 70_000 : 9)]),
    );
    const deep = JSON.parse(`${"[".repeat(250)}${"]".repeat(250)}`);
    const line = new Redactor(storeWith([])).line({
      action: { args: wide, params: { deep, wide }, meta: wide, result: wide.key0 },
    });
    expect(JSON.stringify(line).length).toBeLessThan(2.5 * 1024 * 1024);
  });

  test("withholds all free text once the store is full, and the store forgets nothing", () => {
    const store = storeWith(["first-one", "second-one", "one-too-many"], { secrets: 2 });
    expect(
      new Redactor(store).line({
        action: { tool: "t", url: "/one-too-many", error: "first-one", args: { n: 1, text: { length: 4 } } },
      }).action,
    ).toEqual({
      tool: "t",
      url: "<redacted>",
      error: "<redacted>",
      args: { n: 1, text: { length: 4 } },
      scrubbed: true,
    });
    expect(store.beginsSecret("first")).toBe(true);
  });
});

test("a run of keys is withheld from where it starts to spell a secret, and kept where it turns away", async () => {
  const { secrets, gate } = newGate(["hunter2"]);
  const run = new KeystrokeBuffer(newTab("A"), gate, secrets);
  const verdicts = Array.from("a hut hhunter2!h", (key) => run.push(key).then((keep) => (keep ? key : "*")));
  run.flush();
  expect((await Promise.all(verdicts)).join("")).toBe("a hut h*******!h");
});

test.each([
  ["h", false],
  ["k", true],
])("the key %s by itself is kept unless it begins a password: %s", async (key, isKept) => {
  const { secrets, gate } = newGate(["hunter2", "k".repeat(43)]);
  const run = new KeystrokeBuffer(newTab("A"), gate, secrets);
  const kept = run.push(key);
  run.flush(true);
  expect(await kept).toBe(isKept);
});

test("a text field that nobody listed is scrubbed, in any kind of line and in a request", () => {
  const redactor = new Redactor(storeWith(["hunter2"]));
  const [given, kept] = ["hunter2", "<redacted>"].map((text) => ({ novel: `a ${text}`, nested: { list: [text] } }));
  for (const kind of ["action", "tab", "outcome", "start", "future"])
    expect(redactor.line({ [kind]: given })).toEqual({ [kind]: { ...kept, scrubbed: true } });
  expect(redactor.line({ tab: { tool: { name: "hunter2" } } }).tab.tool).toEqual({ name: "<redacted>" });
  const request = { url: "/", headers: [], ...given, response: { headers: [], ...given } };
  expect(redactor.request(request)).toMatchObject({ ...kept, response: kept });
});

test("a call's field that nobody listed loses what the call typed and had withheld", () => {
  const secrets = new SecretStore({ secrets: 10, secretCharacters: 1000 });
  const request = { tool: "browser_type", acts: true, args: { text: "never-learned" } };
  const outcome = { ok: false, typed: new CallTypingRecord(), began: 0, fieldsRead: true };
  const line = callLine({ who: "never-learned", added: { note: "it was never-learned" } }, request, outcome, secrets);
  expect(line).toMatchObject({ who: "never-learned", added: { note: "it was <redacted>" } });
});

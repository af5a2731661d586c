import { readFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { requestsOf } from "../support/beside.ts";
import { CASES, FIELDS, PAGES, postForm } from "../support/corpus.ts";
import { serve } from "../support/service.ts";
import { startSite } from "../support/site.ts";
import { filesUnder, until } from "../support/util.ts";

const secrets = CASES.filter(({ isSecret }) => isSecret);
const ordinary = CASES.filter(({ isSecret }) => !isSecret);
/** For each case: the texts that must all hold an ordinary value, once the run has ended. */
const recordsOf = new Map();
let written;
let site;

/** Undoes the escapes of JSON and of URLs, so that one search finds a value in any of them. */
const plain = (text) =>
  text
    .replace(/\\+"/g, '"')
    .replaceAll("+", " ")
    .replace(/(%[0-9a-f]{2})+/gi, (escaped) => Buffer.from(escaped.replaceAll("%", ""), "hex").toString());

beforeAll(async () => {
  const service = await serve(["--full"]);
  site = await startSite();
  const seeds = (place) =>
    CASES.filter((each) => each.place === place).map(({ wording, values }) => ({ name: wording, value: values[0] }));
  const cookies = seeds("cookie").map((cookie) => ({ ...cookie, url: site.origin }));
  const local_storage = [{ origin: site.origin, localStorage: seeds("storage") }];
  await service.relay.add([{ kind: "data", data: { cookies, local_storage } }]);
  const tab = await (await service.cdp()).newTab();

  /** Loads a page in a call whose result is the page's text, as an agent's snapshot would be. */
  async function visit(html) {
    const url = site.page(html);
    const entry = await service.relay.begin({ user: "raw", tool: "browser_navigate", call: "id", args: { url } });
    await tab.goto(url);
    await service.relay.end({ entry, ok: true, result: await tab.evaluate("document.body.innerText") });
    return { url, entry };
  }
  const send = (script) => tab.evaluate(`${script}.then((answer) => answer.text())`);
  let requests;
  const sentFrom = (url) => {
    const sent = (requests ?? requestsOf(service)).filter((request) => JSON.stringify(request).includes(`"${url}"`));
    return JSON.stringify(sent.filter((request) => request.url !== url));
  };
  let calls;
  const callOf = (entry) => calls.find(({ seq }) => seq === entry);

  async function type(cases) {
    const forms = cases.map(({ place, wording }, n) => `<form>${FIELDS[place](wording, `f${n}`)}</form>`);
    const { url } = await visit(forms.join(""));
    const fields = cases.map(({ values }, n) => ({ target: `#f${n}`, type: "textbox", value: values[0] }));
    const entry = await service.inCall({ tool: "browser_fill_form", args: { fields } }, async () => {
      for (const { target, value } of fields) {
        await tab.evaluate(`document.querySelector("${target}").focus()`);
        await tab.send("Input.insertText", { text: value });
      }
    });
    await send(postForm("[...document.forms].flatMap((form) => [...new FormData(form)])"));
    for (const each of cases) recordsOf.set(each, () => [JSON.stringify(callOf(entry).args), sentFrom(url)]);
  }

  async function show(cases) {
    const parts = cases.map((each) => ({ each, ...PAGES[each.place](each.wording, each.values) }));
    const served = (whole) => site.page("", { whole, headers: { "content-type": "text/javascript" } });
    const markup = parts.map(({ html = "", script }) => (script ? `<script src="${served(script)}"></script>` : html));
    const { url, entry } = await visit(`${markup.join("")}<p>·</p>`);
    for (const { each, script, send: sending } of parts) {
      if (sending) await send(sending);
      recordsOf.set(each, () => [sending ? sentFrom(url) : script ? written : callOf(entry).result]);
    }
    // An answer is gone once its page has been left.
    if (parts.some(({ script }) => script)) await until(() => sentFrom(url).includes("text/javascript"));
  }

  for (const language of new Set(CASES.map((each) => each.language))) {
    for (const group of [secrets, ordinary]) {
      const cases = group.filter((each) => each.language === language);
      // Words reach the text that follows them, so these get a page each.
      const worded = cases.filter(({ place }) => place === "shown" || place === "listed");
      await type(cases.filter(({ place }) => place in FIELDS));
      await show(cases.filter((each) => each.place in PAGES && !worded.includes(each)));
      for (const each of worded) await show([each]);
    }
  }
  await Promise.all([service.stop(), site.close()]);
  ({ calls } = await service.log());
  requests = requestsOf(service);
  const texts = filesUnder(service.logDir).filter((path) => !/\.(jpg|png)$/.test(path));
  written = plain([...texts.map((path) => readFileSync(path, "utf8")), ...Object.values(service.output)].join("\n"));
});

test("the site was sent every value that a page is to send", () => {
  const sent = CASES.filter(({ place }) => !["shown", "listed", "script"].includes(place));
  expect(sent.filter(({ values }) => !site.received(String(values[0])))).toEqual([]);
});

function isKept(secret) {
  // The secret part of an address or of a signed token is its last.
  const part = /^(https:|eyJ)/.test(secret) ? secret.split(/[/.]/).at(-1) : secret;
  const forms = [part, part.replace(/[ -]/g, "")];
  // A short number is looked for as a word, since times and hashes hold any few digits.
  return forms.some((form) =>
    /^\d{1,8}$/.test(form) ? new RegExp(`(?<![\\w.:-])${form}(?![\\w.-])`).test(written) : written.includes(form),
  );
}

test("the corpus has at least 170 cases of each label, as many in each of twelve languages", () => {
  for (const group of [secrets, ordinary]) {
    const languages = [...new Set(group.map(({ language }) => language))];
    const counts = languages.map((name) => group.filter(({ language }) => language === name).length);
    expect([group.length >= 170, languages.length, new Set(counts).size]).toEqual([true, 12, 1]);
  }
});

test("no secret is kept", () => {
  const kept = secrets.filter(({ values }) => values.some(isKept)).map(({ name }) => name);
  expect(kept, `${kept.length} of ${secrets.length} are kept`).toEqual([]);
});

test("at most 2% of the ordinary values are lost", () => {
  const isLost = (each) => {
    const { kept } = PAGES[each.place]?.(each.wording, each.values) ?? {};
    const wanted = kept ? [kept] : each.values;
    return recordsOf
      .get(each)()
      .some((record) => !wanted.every((value) => plain(record ?? "").includes(value)));
  };
  const lost = ordinary.filter(isLost).map(({ name }) => name);
  expect(lost.length > 0.02 * ordinary.length ? lost : [], `${lost.length} of ${ordinary.length} are lost`).toEqual([]);
});

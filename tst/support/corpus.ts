// Turns the corpus's cases into values and pages.
import { CORPUS } from "../fixtures/secrets-corpus.ts";
import { seeded } from "./util.ts";

const [DIGITS, LOWER] = ["0123456789", "abcdefghijklmnopqrstuvwxyz"];
const UPPER = LOWER.toUpperCase();
const ALPHABETS = {
  d: DIGITS,
  h: `${DIGITS}abcdef`,
  a: DIGITS + LOWER + UPPER,
  U: DIGITS + UPPER,
  B: `${UPPER}234567`,
};
const random = seeded(27);

function withCheckDigit(digits) {
  const weighted = Array.from(digits, Number)
    .reverse()
    .map((digit, n) => (n % 2 ? digit : ((2 * digit) % 10) + Math.floor(digit / 5)));
  return digits + ((10 - (weighted.reduce((sum, each) => sum + each) % 10)) % 10);
}

const card = (separator) => withCheckDigit(fill("4{d14}")).match(/.{4}/g).join(separator);
const base64url = (json) => Buffer.from(JSON.stringify(json)).toString("base64url");

/** Known forms are put together here, so that no scanner finds one in the repository. */
const FORMS = {
  card: () => card(" "),
  "plain-card": () => card(""),
  "dashed-card": () => card("-"),
  amex: () => withCheckDigit(fill("37{d12}")).replace(/(.{4})(.{6})/, "$1 $2 "),
  order: () => fill("11{d1}-{d7}-{d7}"),
  uuid: () => fill("{h8}-{h4}-4{h3}-a{h3}-{h12}"),
  jwt: () => [base64url({ alg: "HS256", typ: "JWT" }), base64url({ sub: fill("{d8}") }), fill("{a43}")].join("."),
  github: () => ["ghp", fill("{a36}")].join("_"),
  slack: () => fill(["https://hooks.slack.com", "services", "T{U10}", "B{U10}", "{a24}"].join("/")),
  discord: () => fill(["https://discord.com", "api", "webhooks", "1{d18}", "{a68}"].join("/")),
  feishu: () => fill(["https://open.feishu.cn", "open-apis/bot/v2", "hook", "{uuid}"].join("/")),
};

function fill(template) {
  if (typeof template !== "string") return template;
  return template.replace(/\{([a-zA-Z-]+)(\d*)\}/g, (_whole, name, length) => {
    const letter = () => ALPHABETS[name][Math.floor(random() * ALPHABETS[name].length)];
    return length ? Array.from({ length: Number(length) }, letter).join("") : FORMS[name]();
  });
}

export const CASES = Object.entries(CORPUS).flatMap(([language, labels]) =>
  Object.entries(labels).flatMap(([label, cases]) =>
    cases.map(([place, wording, template]) => ({
      language,
      isSecret: label === "secret",
      place,
      wording,
      values: Array.from({ length: place === "listed" ? 8 : 1 }, () => fill(template)),
      name: `${language}, ${place}: ${wording} ${template}`,
    })),
  ),
);

/** Places where the value is typed. The wording is all that tells what the field is for. */
export const FIELDS = {
  label: (wording, id) => `<label for="${id}">${wording}</label><input id="${id}" name="${id}">`,
  placeholder: (wording, id) => `<input id="${id}" name="${id}" placeholder="${wording}">`,
  name: (wording, id) => `<input id="${id}" name="${wording}">`,
};

const quoted = JSON.stringify;
const post = (body, type) =>
  `fetch("/sink", { method: "POST", body: ${body}, headers: { "content-type": "application/${type}" } })`;
export const postForm = (source) => post(`new URLSearchParams(${source})`, "x-www-form-urlencoded");
const hidden = (wording, value) => `<form id="form"><input type="hidden" name="${wording}" value="${value}"></form>
  <a href="/next?${wording}=${value}">→</a>`;
const search = (source) => `fetch("/search?q=" + encodeURIComponent(${source}))`;

/**
 * The other places. Each gives a page, a script that sends what the page would, and what must stay readable of an ordinary
 * value if that is more than the value. Values in `send` are not in the page, so only their request can give them away.
 */
export const PAGES = {
  hidden: (wording, [value]) => ({ html: hidden(wording, value), send: postForm("new FormData(form)") }),
  "shown-hidden": (wording, [value]) => ({
    html: `<h1>${value}</h1>${hidden(wording, value)}`,
    send: postForm("new FormData(form)"),
  }),
  meta: (wording, [value]) => ({
    html: `<meta name="${wording}" content="${value}"><a href="/next?t=${encodeURIComponent(value)}">→</a>`,
    send: postForm(`{ t: document.querySelector("meta[name]").content }`),
  }),
  shown: (wording, [value]) => ({ html: `<p>${wording}</p><p><code>${value}</code></p>` }),
  listed: (wording, values) => ({ html: `<h2>${wording}</h2><ul>${values.map((v) => `<li>${v}</li>`).join("")}</ul>` }),
  link: (wording, [value]) => ({ html: `<a href="${wording}${value}">→</a>`, send: `fetch("${wording}${value}")` }),
  query: (wording, [value]) => ({ send: `fetch("/list?page=2&${wording}=${value}")`, kept: `${wording}=${value}` }),
  form: (wording, [value]) => ({ send: postForm(quoted({ page: "2", [wording]: value })) }),
  json: (wording, [value]) => ({
    send: post(quoted(quoted({ page: 2, [wording]: value })), "json"),
    kept: `"${wording}":${quoted(value)}`,
  }),
  graphql: (wording, [value]) => ({
    send: post(quoted(quoted({ query: `mutation { save(input: {${wording}: "${value}"}) { id } }` })), "json"),
  }),
  script: (wording, [value]) => ({ script: `window.body = JSON.stringify({${wording}: "${value}", page: 2});` }),
  cookie: (wording) => ({ send: search(`/(?:^|; )${wording}=([^;]*)/.exec(document.cookie)[1]`) }),
  storage: (wording) => ({ send: search(`localStorage[${quoted(wording)}]`) }),
};

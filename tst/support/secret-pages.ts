import { randomBytes } from "node:crypto";
import { statSync } from "node:fs";
import { bytesFrom, filesUnder } from "./util.ts";

/** Fresh each time, with characters that every encoding treats differently. */
export const canary = (first = "k") => `${first}${randomBytes(5).toString("hex")} "&é/`;

export const KINDS = {
  password: 'type="password"',
  "autocomplete password": 'autocomplete="section-a new-password"',
  "one-time code": 'autocomplete="one-time-code"',
  "card number": 'autocomplete="cc-number"',
  "security code": 'autocomplete="cc-csc"',
  masked: 'style="-webkit-text-security: disc"',
  "shown password": 'type="password" data-show',
  "--secret-field": 'class="pin"',
};

/** What the top page does with a value once the form has it. Each ends in a request that holds it. */
export const LEAKS = {
  "GET form": undefined,
  path: "location = '/sink/' + encodeURIComponent(value)",
  fragment: "history.pushState(null, '', '#' + value)",
  base64: "location = '/sink?b=' + btoa(unescape(encodeURIComponent('u:' + value)))",
  "JSON in a URL in a URL":
    "location = '/sink?next=' + encodeURIComponent('/a?j=' + encodeURIComponent(JSON.stringify({ value })))",
  popup: "window.open('/sink?w=' + encodeURIComponent(value))",
  dialog: "alert('Wrong: ' + value)",
};

const frame = (url, attributes = "") => `<iframe src="${url}" ${attributes}></iframe>`;
const shadow = (mode) => (site, form) =>
  `<div id="host"></div><script>window.root = host.attachShadow({ mode: "${mode}" }); root.innerHTML = ${JSON.stringify(form.html)}</script>${form.script}`;

export const PLACES = {
  page: (_site, form) => form.html + form.script,
  "same-origin frame": (site, form) => frame(site.page(form.html + form.script)),
  "cross-site frame": (site, form) => frame(site.page(form.html + form.script, { elsewhere: true })),
  "sandboxed frame": (site, form) =>
    frame(site.page(form.html + form.script), 'sandbox="allow-scripts allow-forms allow-top-navigation"'),
  "nested frames": (site, form) => frame(site.page(frame(site.page(form.html + form.script)), { elsewhere: true })),
  "open shadow root": shadow("open"),
  "closed shadow root": shadow("closed"),
};

/** A page with one field, which its own frame knows as `field`. */
export function fieldPage(site, { attributes, place, leak }) {
  const action = LEAKS[leak];
  const form = {
    html: `<form action="${site.origin}/sink" target="_top"><input name="v" aria-label="Field" ${attributes}></form>`,
    script: `<script>
      window.field = (window.root ?? document).querySelector("input");
      window.show = () => { if ("show" in field.dataset) field.type = "text" };
      if (${action !== undefined}) field.form.onsubmit = (event) => { event.preventDefault(); top.postMessage(field.value, "*") };
    </script>`,
  };
  const listener = `<script>onmessage = ({ data: value }) => {
    console.log("sent", { value }); fetch("/sink", { method: "POST", body: value, keepalive: true }); ${action ?? ""} }</script>`;
  return site.page(listener + PLACES[place](site, form));
}

/** Gives what the log folder and the service's output have gained since the last time, write-ahead file included. */
export function newBytesOf(service) {
  const seen = new Map();
  const gain = (name, size, read) => {
    const from = size < (seen.get(name) ?? 0) ? 0 : (seen.get(name) ?? 0);
    const text = read(from);
    seen.set(name, from + text.length);
    return text.toString();
  };
  return async () => {
    await service.relay.record();
    const output = service.output.stdout + service.output.stderr;
    const files = filesUnder(service.logDir)
      .filter((path) => !/\.(jpg|png|new)$/.test(path))
      .map((path) => gain(path, statSync(path).size, (from) => bytesFrom(path, from)));
    return [...files, gain("output", output.length, (from) => output.slice(from))].join("\n");
  };
}

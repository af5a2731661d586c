import { once } from "node:events";
import { har as validateHar } from "har-validator";
import { afterAll, beforeAll, expect, test } from "vitest";
import { WebSocketServer } from "ws";
import { requestsOf } from "../support/beside.ts";
import { PASSWORD, recordShop } from "../support/demo-run.ts";
import { leaksOf } from "../support/leaks.ts";
import { checker } from "../support/schemas.ts";
import { runCli, serve } from "../support/service.ts";
import { startSite } from "../support/site.ts";
import { everyByte, until } from "../support/util.ts";

let service;
let site;
let tab;
beforeAll(async () => {
  [service, site] = await Promise.all([serve(["--network"]), startSite()]);
  tab = await (await service.cdp()).newTab();
});
afterAll(() => Promise.all([service.stop(), site.close()]));

const requests = () => requestsOf(service);
const recorded = (end) => until(() => requests().find(({ url }) => url.endsWith(end)), `a request for ${end}`);
const header = ({ headers }, wanted) => headers.find(({ name }) => name.toLowerCase() === wanted)?.value;

test("the demo's HAR is valid, and has what a grader reads: wire headers, bodies, redirects and credit", async () => {
  const { logDir, origin, calls } = await recordShop(undefined, ["--network"]);
  const { code, stdout } = await runCli(["export", logDir, "--format", "har", "--out", "-"]);
  const har = await validateHar(JSON.parse(stdout));
  const by = (element) => calls.find(({ args }) => args?.element === element).seq;
  const path = (url) => url.replace(origin, "");
  expect(
    har.log.entries.map(({ request, response, _for }) => [
      request.method,
      path(request.url),
      request.postData?.text,
      response.status,
      path(response.redirectURL),
      _for,
    ]),
  ).toEqual([
    ["GET", "/login", undefined, 200, "", calls[0].seq],
    ["POST", "/login", "email=ada%40example.test&password=<redacted>", 303, "/products", by("Sign in")],
    ["GET", "/products", undefined, 200, "", by("Sign in")],
    ["POST", "/cart", "item=Compass", 303, "/cart", by("Add Compass")],
    ["GET", "/cart", undefined, 200, "", by("Add Compass")],
    ["POST", "/checkout", "address=12+Ridge+Road", 303, "/thanks", by("Place order")],
    ["GET", "/thanks", undefined, 200, "", by("Place order")],
  ]);
  const { request } = har.log.entries[2];
  expect(["accept", "sec-fetch-mode", "cookie"].map((name) => header(request, name))).toEqual([
    expect.stringMatching(/^text\/html/),
    "navigate",
    "shop=<redacted>",
  ]);
  expect([code, leaksOf(PASSWORD, everyByte(logDir) + stdout)]).toEqual([0, []]);
});

test("a fetch is credited to the click or script that sent it, after a timer too, and a poller's or a parser's to none", async () => {
  const page = `<button style="width: 99px; height: 99px" onclick="fetch('/by-click'); setTimeout(() => fetch('/by-timer'), 50); self.isDue = true"></button>
    <img src="/by-parser"><script>setInterval(() => self.isDue && fetch("/by-poller") && (isDue = false), 20)</script>`;
  await service.inCall({}, () => tab.goto(site.page(page)));
  const click = await service.inCall({}, () => tab.click(30, 30).then(() => recorded("/by-timer")));
  const script = await service.inCall({}, () => tab.evaluate("fetch('/by-script').then(() => 0)"));
  const found = await Promise.all(
    ["click", "script", "timer", "poller", "parser"].map((cause) => recorded(`/by-${cause}`)),
  );
  expect(found.map((request) => [request.for, request.link])).toEqual([
    [click, "input"],
    [script, "script"],
    [click, "async"],
    [undefined, undefined],
    [undefined, undefined],
  ]);
  expect(found.map(({ during }) => during?.length)).toEqual([undefined, undefined, undefined, 1, 1]);
});

test("frames from another site, workers, downloads and failures are recorded", async () => {
  const worker = `new Worker(URL.createObjectURL(new Blob(["fetch('${site.origin}/from-worker')"])))`;
  const frame = site.page("<script>fetch('/from-frame')</script>", { elsewhere: true });
  await tab.goto(
    site.page(`<iframe src="${frame}"></iframe><script>${worker}; fetch("http://127.0.0.1:1/refused")</script>`),
  );
  await tab.request("Page.navigate", { url: `${site.origin}/file` });
  for (const end of [frame, "/from-frame", "/from-worker", "/file"])
    expect(await recorded(end)).toMatchObject({ tab: tab.id, response: { status: 200 } });
  expect(await recorded("/refused")).toMatchObject({ error: expect.stringMatching(/^net::/), provisional: true });
});

test("a secret that a script sets and sends in one breath is taken out, and a long body is whole", async () => {
  await tab.goto(site.page('<input type="password" id="field">'));
  await tab.evaluate(`field.value = "set-and-sent"; const form = new FormData(); form.set("v", field.value); form.set("n", "1");
    fetch("/json", { method: "POST", body: JSON.stringify({ v: field.value, n: 1 }), headers: { "x-own": field.value } });
    fetch("/parts", { method: "POST", body: form }); fetch("/long", { method: "POST", body: JSON.stringify(["x".repeat(4e5)]) }); 0`);
  expect(await recorded("/json")).toMatchObject({ body: { text: '{"v":"<redacted>","n":1}' }, scrubbed: true });
  expect((await recorded("/parts")).body.text).toMatch(/name="v"\s+<redacted>\s.*name="n"\s+1\s/s);
  expect((await recorded("/long")).body).toEqual({ length: 400_004, text: JSON.stringify(["x".repeat(4e5)]) });
  expect([site.received("set-and-sent"), service.everythingWritten().includes("set-and-sent")]).toEqual([true, false]);
});

test("a page that checks a password at each key leaves no beginning of it", async () => {
  await tab.goto(
    site.page(
      `<input type="password" autofocus oninput="fetch('/strength/' + this.value.length, { method: 'POST', body: JSON.stringify([this.value]) })">`,
    ),
  );
  await tab.evaluate("document.querySelector('input').focus()");
  await tab.keys("zqxjkvbwpy");
  await Promise.all([4, 9, 10].map((length) => recorded(`/strength/${length}`)));
  expect([site.received("zqxjkvbwp"), service.everythingWritten().includes("zqx")]).toEqual([true, false]);
});

test("beginnings that are sent late, and a code's boxes, are taken out too", async () => {
  const late = `oninput="setTimeout((v) => fetch('/late/' + v.length + '?v=' + v, { method: 'POST', body: JSON.stringify({ v }) }), 300, value)"`;
  const boxes = '<input autocomplete="one-time-code" name="d1" value="4"><input name="count" value="4">';
  await tab.goto(site.page(`<input type="password" ${late}><form method="post" action="/code">${boxes}</form>`));
  await tab.evaluate("document.querySelector('input').focus()");
  await tab.keys("vwxkqjzmbf");
  await until(() => requests().filter(({ url }) => url.includes("/late/")).length === 10);
  await tab.evaluate("document.forms[0].submit()");
  expect((await recorded("/code")).body.text).toBe("d1=<redacted>&count=4");
  expect([site.received("vwxkqjzmb"), service.everythingWritten().includes("vwxk")]).toEqual([true, false]);
});

test.each([
  ["windows-1251", 'method="post"', "Пароль"],
  ["shift_jis", 'method="get"', "あい"],
  ["windows-1252", 'method="post" enctype="multipart/form-data"', "£é"],
])("a password is known as a page in %s sends it, by %s", async (charset, attributes, letters) => {
  const plain = `Legacy${charset.replace(/\W/, "")}`;
  const headers = { "content-type": `text/html; charset=${charset}` };
  await tab.goto(
    site.page(`<form ${attributes} action="/${charset}"><input type="password" name="wort"></form>`, { headers }),
  );
  await tab.evaluate("document.querySelector('input').focus()");
  await tab.send("Input.insertText", { text: `${letters} ${plain}` });
  await tab.enter();
  await until(() => requests().some(({ url }) => url.includes(`/${charset}`)));
  expect([site.received(plain), service.everythingWritten().includes(plain)]).toEqual([true, false]);
});

test("a body that is a blob, or has a file in it, is kept; so is the request that a tab is created with", async () => {
  await tab.goto(site.page(""));
  await tab.evaluate(`{ const form = new FormData(); form.set("n", "1"); form.set("cv", new File(["my life"], "cv.txt"));
    fetch("/with-file", { method: "POST", body: form }); fetch("/blob", { method: "POST", body: new Blob(['{"n":1,"token":"t"}']) }); 0 }`);
  expect((await recorded("/blob")).body.text).toBe('{"n":1,"token":"<redacted>"}');
  expect((await recorded("/with-file")).body.text).toMatch(/name="n"\s+1\s.*filename="cv.txt"(?!.*my life)/s);
  const cdp = await service.cdp();
  const entry = await service.inCall({}, () => cdp.send("Target.createTarget", { url: `${site.origin}/created` }));
  const created = await recorded("/created");
  expect(created).toMatchObject({ type: "Document", for: entry, response: { status: 200 } });
  expect([header(created, "accept"), header(created.response, "content-type")]).toEqual(
    Array(2).fill(expect.stringMatching(/^text\/html/)),
  );
  await cdp.send("Target.createTarget", { url: `${site.origin}/redirect?to=/sent-on` });
  expect(await recorded("/redirect?to=/sent-on")).toMatchObject({ response: { status: 302 } });
  expect(await recorded(`${site.origin}/sent-on`)).toMatchObject({ response: { status: 200 } });
});

test("a service worker's and a shared worker's requests are recorded, as having happened during the call", async () => {
  const script = (path) =>
    site.page("", {
      headers: { "content-type": "text/javascript" },
      whole: `fetch("${path}", { method: "POST", body: '{"n":1,"token":"t"}' })`,
    });
  await tab.goto(site.page(""));
  const entry = await service.inCall({}, async () => {
    await tab.evaluate(`navigator.serviceWorker.register("${script("/by-service")}", { scope: "/none/" });
      self.shared = new SharedWorker("${script("/by-shared")}"); 0`);
    await Promise.all([recorded("/by-service"), recorded("/by-shared")]);
  });
  for (const kind of ["service", "shared"]) {
    const request = await recorded(`/by-${kind}`);
    expect(request).toMatchObject({ worker: `${kind}_worker`, tab: "", during: [entry], response: { status: 200 } });
    expect([request.body.text, request.for]).toEqual(['{"n":1,"token":"<redacted>"}', undefined]);
  }
});

test("a WebSocket's opening is recorded, with its cause and without its token", async () => {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  await once(server, "listening");
  const url = `ws://127.0.0.1:${server.address().port}/chat?token=`;
  await tab.goto(site.page(`<button style="width: 99px; height: 99px" onclick="new WebSocket('${url}s3cret-1234')">`));
  const entry = await service.inCall({}, () => tab.click(30, 30));
  const opening = await recorded(`${url}<redacted>`);
  expect(opening).toMatchObject({ type: "WebSocket", for: entry, link: "input", response: { status: 101 } });
  expect(header(opening, "upgrade")).toBe("websocket");
  await tab.evaluate("new WebSocket('ws://127.0.0.1:9/nobody'), 0");
  expect((await recorded("/nobody")).error).toMatch(/net::ERR/);
  server.close();
});

test("requests open at the stop are written, one that its page has yet to report too, and every line fits the schema", async () => {
  const busy = await (await service.cdp()).newTab();
  const page = site.page("", { elsewhere: true });
  await busy.goto(page);
  await recorded(page);
  await tab.evaluate("fetch('/hang'), 0");
  // A page reports its requests when its task ends. The socket says that the task has begun.
  await busy.evaluate(`setTimeout(() => { new WebSocket("/busy");
    for (const end = Date.now() + 500; Date.now() < end; ); fetch("/hang?unreported") })`);
  await until(() => site.received("/hang") && site.received("/busy"));
  await service.stop();
  for (const end of ["/hang", "/hang?unreported"])
    expect(requests().find(({ url }) => url.endsWith(end))).toMatchObject({ error: "no answer was seen" });
  expect(requests().flatMap(checker("request"))).toEqual([]);
  const { stdout } = await runCli(["export", service.logDir, "--format", "har", "--out", "-"]);
  expect((await validateHar(JSON.parse(stdout))).log.entries.length).toBe(requests().length);
});

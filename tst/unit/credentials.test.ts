import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Settings } from "../../cli/settings/flags.ts";
import { knownSecrets } from "../../cli/settings/relay-and-driver-options.ts";
import { readTextFile } from "../../common/text-file.ts";
import { withholdArgs } from "../../relay/privacy/withhold-tool-args.ts";
import { withholdParams } from "../../relay/privacy/withhold-cdp-params.ts";
import { ArgumentWithholder } from "../../relay/privacy/withhold.ts";
import { newGate } from "../support/ledger.ts";
import { logFile } from "../support/logs.ts";
import { tempFolder } from "../support/util.ts";

const redactUrl = (url) => newGate().gate.line({ tab: { url } }).tab.url;

describe("a URL", () => {
  test.each([
    "https://ada:SECRET@shop.test/",
    "https://ada:SE@CRET@shop.test/",
    "/a?password=SECRET&q=1",
    "/a?q=1&user%5Bpassword%5D=SECRET",
    "/a?apiKey=SECRET",
    "/cb?code=SECRET4f9a1c7e2b&state=1",
    "/cb#access_token=SECRET&expires_in=3600",
    "/#/reset?resetToken=SECRET",
    "/o?X-Amz-Credential=SECRET&X-Amz-Signature=SECRET&X-Amz-Security-Token=SECRET&X-Amz-Expires=60",
    "/o?sv=2024&sig=SECRET",
    "/a;jsessionid=SECRET",
    "/go?next=/b?token=SECRET",
  ])("%s loses its credential and nothing else", (url) => {
    const expected = url.replace(/SE@?CRET(4\w+)?/g, "<redacted>");
    expect(redactUrl(url)).toBe(expected);
    expect(newGate().gate.text(`failed at "${url}", twice`)).toBe(`failed at "${expected}", twice`);
  });

  test("loses a credential within an encoded URL, and one with spaces in it", () => {
    expect(redactUrl("/go?next=%2Fb%3Ftoken%3DSECRET&n=1")).toBe("/go?next=%2Fb%3Ftoken%3D<redacted>&n=1");
    expect(redactUrl("/a?pwd=two words&n=1")).toBe("/a?pwd=<redacted>&n=1");
  });

  test.each([
    "https://ada@shop.test/a@b",
    "/s?q=password&zip_code=1234&sort_key=name&author=ada&passenger=2&keyword=x",
    "mailto:ada@shop.test",
    "/s?key=price&code=DE&session=spring-2026&token_count=7&secret_santa=bob",
  ])("%s stays as it is", (url) => expect(redactUrl(url)).toBe(url));
});

test.each([
  ["Network.setCookie", { name: "KEPT", value: "SECRET" }],
  ["Storage.setCookies", { cookies: [{ name: "KEPT", value: "SECRET" }] }],
  ["Network.setExtraHTTPHeaders", { headers: { KEPT: "SECRET" } }],
  [
    "Fetch.continueRequest",
    {
      postData: "SECRET",
      headers: [
        { name: "Cookie", value: "SECRET" },
        { name: "Accept", value: "KEPT" },
      ],
    },
  ],
  [
    "Fetch.fulfillRequest",
    {
      requestId: "KEPT",
      body: "SECRET",
      responseHeaders: [{ name: "Set-Cookie", value: "SECRET" }],
      binaryResponseHeaders: "SECRET",
    },
  ],
  ["Fetch.continueWithAuth", { requestId: "KEPT", authChallengeResponse: { username: "ada", password: "SECRET" } }],
  ["DOMStorage.setDOMStorageItem", { key: "KEPT", value: "SECRET" }],
  ["DOM.setAttributeValue", { name: "KEPT", value: "SECRET" }],
  ["Page.addScriptToEvaluateOnNewDocument", { worldName: "KEPT", source: "SECRET" }],
  ["Page.navigate", { referrer: "KEPT", url: " Java\nScript:box.value='SECRET'" }],
  ["Input.dispatchDragEvent", { type: "KEPT", data: { items: [{ data: "SECRET" }] } }],
  ["Autofill.trigger", { frameId: "KEPT", card: { number: "SECRET" } }],
  ["Target.createBrowserContext", { proxyServer: "ada:SECRET@KEPT:8080" }],
  ["Target.createBrowserContext", { proxyServer: "https=socks5://ada:SECRET@KEPT" }],
  ["DigitalCredentials.setVirtualWalletBehavior", { protocol: "KEPT", response: { vp_token: "SECRET", a: "SECRET" } }],
  ["ServiceWorker.deliverPushMessage", { origin: "KEPT", data: "SECRET" }],
  ["Future.method", { name: "KEPT", nested: [{ clientSecret: "SECRET" }] }],
])("%s keeps its shape and loses its credential", (method, params) => {
  const recorded = JSON.stringify(withholdParams(method, params, { keepTyped: false, keepScripts: false }));
  expect([recorded.includes("KEPT"), recorded.includes("SECRET")]).toEqual([true, false]);
});

test.each([
  ["browser_cookie_set", { name: "KEPT", value: "SECRET" }],
  ["browser_sessionstorage_set", { key: "KEPT", value: "SECRET" }],
  ["browser_route", { headers: ["KEPT: SECRET"], body: "SECRET" }],
  ["emulate", { extraHttpHeaders: '{"a":"SECRET"}', userAgent: "KEPT" }],
  ["log_in", { name: "KEPT", password: "SECRET" }],
])("the arguments of %s lose their credential even when all else is kept", (tool, args) => {
  const recorded = JSON.stringify(withholdArgs(tool, args, () => true, new ArgumentWithholder()));
  expect([recorded.includes("KEPT"), recorded.includes("SECRET")]).toEqual([true, false]);
});

const secretsIn = (path) => knownSecrets(new Settings({}, {}), path);

describe("a secrets file", () => {
  const TEXT = '# keys\nexport A=plain é\nB = "two\nlines" # note\n\nC=\'single "x"\'\nD=\n';
  const VALUES = ["plain é", "two\nlines", 'single "x"'];

  test.each([
    ["UTF-8", Buffer.from(TEXT)],
    ["a BOM and CRLF", Buffer.from(`\uFEFF${TEXT.replaceAll("\n", "\r\n")}`)],
    ["UTF-16", Buffer.from(`\uFEFF${TEXT}`, "utf16le")],
    ["UTF-16, big-endian", Buffer.from(`\uFEFF${TEXT}`, "utf16le").swap16()],
  ])("saved with %s reads the same", (_name, bytes) => {
    const path = join(tempFolder(), ".env");
    writeFileSync(path, bytes);
    expect(secretsIn(path)).toEqual(VALUES);
  });

  test.each([
    ["Windows-1252", Buffer.from("A=5\x80 each", "latin1")],
    ["UTF-16 and no BOM", Buffer.from("A=5 each", "utf16le")],
    ["UTF-16, cut short", Buffer.from("\uFEFFA=5€", "utf16le").subarray(0, -1)],
  ])("saved with %s is refused by name, and in UTF-8 keeps its €", (_name, bytes) => {
    const path = join(tempFolder(), ".env");
    writeFileSync(path, bytes);
    expect(() => readTextFile(path, "the file")).toThrow(`cannot read the file ${path}: it is neither UTF-8`);
    writeFileSync(path, "A=5€ each");
    expect(readTextFile(path, "the file")).toBe("A=5€ each");
  });

  test.each([
    ["hunter2#word", "a # may begin a comment"],
    ["hunter2 # mine", "a # may begin a comment"],
    ["“hunter2”", "a quote is curly or not closed"],
    ["„hunter2“", "a quote is curly or not closed"],
    ['"hunter2', "a quote is curly or not closed"],
    ["'hunter2's'", "text follows the closing quote"],
    [String.raw`"hunter2\"b"`, "a backslash may be an escape"],
    ["hunter2\x1a", "the value has a control character"],
  ])("with the value %j, which could be misread, is refused by its line, without its text", (value, why) => {
    const path = logFile(`A='two\nlines'\nB=${value}\n`, ".env");
    expect(() => secretsIn(path)).toThrow(`${path}, line 3: ${why}`);
    expect(() => secretsIn(path)).not.toThrow("hunter2");
  });

  test("keeps what is in quotes, and both values of a name that it has twice", () => {
    const lines = ["A='pass#word' # mine", String.raw`A='a\"b'`, String.raw`B="a\nb"`, "C='“curly”'", "D=it's"];
    expect(secretsIn(logFile(lines, ".env"))).toEqual(["pass#word", String.raw`a\"b`, "a\nb", "“curly”", "it's"]);
  });

  test("with a line that is no assignment is refused by its number, without its text", () => {
    expect(() => secretsIn(logFile("A=1\n\nhunter2\n", ".env"))).toThrow(/^\S+\.env, line 3: expected NAME=value$/);
  });
});

test("a secrets file's value is also known as a keyboard would type it", () => {
  expect(secretsIn(logFile("A=cafe\u0301\u00a0noir"))).toContain("caf\u00e9 noir");
});

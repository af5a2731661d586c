import { expect, test } from "vitest";
import { isGuessable } from "../../relay/privacy/guessable.ts";
import { newGate } from "../support/ledger.ts";

const BODY = "Zk3Qp9Lm2Xv7Rt5Yb8Nc1Hd4Jf6Gs0WaEu2i";
const HEX = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b";

test.each([
  ...[
    "ghp_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "sk_live_",
    "sk-ant-",
    "sk-",
    "npm_",
    "hf_",
    "ya29.",
    "eyJhbGciOiJub25lIn0.e30.",
  ].map((start) => ["see %s, twice", start + BODY]),
  ["id %s.", "AKIA" + "IOSFODNN7EXAMPLE"],
  ["/a?h=Bearer%20%s", `ghp_${BODY}`],
  ["-----BEGIN RSA PRIVATE KEY-----\n%s\n-----END RSA PRIVATE KEY-----", BODY + BODY],
  ["https://a.test/reset/MQ/%s/", `c3k9za-${HEX}`],
  ["https://a.test/users/confirmation?c=%s", BODY],
  ["https://a.test/forgot-password/%s", HEX],
  ["export API_TOKEN=%s", HEX],
  ["export MY_LONG_SERVICE_API_TOKEN=%s", HEX],
  ['{"access_token": "%s"}', HEX],
  ["Your token: %s", `${HEX}.${BODY}`],
  [`New token\nID ${BODY}\nValue %s`, HEX],
  ["- paragraph [ref=e9]: Here is your API key\n- textbox [ref=e10]: %s", HEX],
])("a token is taken out of %j (%#), and out of any text after", (text, token) => {
  const { gate } = newGate();
  expect(gate.text(text.replace("%s", token))).toBe(text.replace("%s", "<redacted>"));
  expect(gate.text(`/x/${token}`)).toBe("/x/<redacted>");
});

test.each([
  `/ada/token-service/commit/${HEX}`,
  `- link "Fix the token parser":\n  - /url: /ada/repo/commit/${HEX}`,
  `Tokens are listed here. Built from commit ${HEX}`,
  `- link "Tokens" [ref=e2]:\n  - /url: /tokens\n- heading "Order ${HEX}"`,
  `/checkout/confirm/${HEX}`,
  "/orders/550e8400-e29b-41d4-a716-446655440000",
  "/account/reset/confirm-your-new-password",
  "the secret of handleSubmitButtonClicked and task-runner-configuration",
])("%j has none", (text) => expect(newGate().gate.text(text)).toBe(text));

test.each([
  ["session", "k3j5h7g9f1", true],
  ["_csrf", "plain-words-in-a-row", true],
  ["guard", `2|${HEX}|1700000000`, true],
  ["flash", `success%3DYour+token+is+ready%26info%3D${HEX}`, true],
  ["session", "opening-keynote-day-one", false],
  ["lang", "en-US", false],
  ["tz", "America/New_York", false],
  ["redirect_to", "%2Fuser%2Fsettings2", false],
  ["X-Project-Id", HEX, false],
  ["auth", "required", false],
])("the withheld %s=%s is searched for later: %s", (name, value, isSearched) => {
  const { secrets, gate } = newGate();
  secrets.learnCredential(value, name);
  const later = value.includes(HEX) ? HEX : decodeURIComponent(value);
  expect(gate.text(`Your token is ready. commit ${later}`)).toBe(
    `Your token is ready. commit ${isSearched ? "<redacted>" : later}`,
  );
});

test("tokens without end fill no store: the one unseen for longest makes room", () => {
  const { secrets, gate } = newGate();
  for (let n = 0; n < 5000; n++) secrets.learnCredential(`a1b2c3-${n}-x`, "session");
  expect([secrets.isFull, gate.text("a1b2c3-0-x a1b2c3-4999-x")]).toEqual([false, "a1b2c3-0-x <redacted>"]);
});

test.each([
  ...["admin", "Password", "TEST", "1234", "20245", "123456", "111111", "x!"].map((value) => [value, true]),
  ...["hunter2", "sunflower", "qzjxwv", "482913", "correcthorsebattery", "two words"].map((value) => [value, false]),
])("%s is guessable: %s", (value, expected) => expect(isGuessable(value)).toBe(expected));

test("a short number is scrubbed where it stands alone, and a password that was the user name too stays", () => {
  const { secrets, gate } = newGate();
  secrets.guessable.noteTyped("tester01@shop.test");
  for (const value of ["482913", "tester01"]) secrets.learnTyped(value);
  expect(gate.text("/v/482913 482 913 /t/17482913001 /u/tester01")).toBe(
    "/v/<redacted> <redacted> /t/17482913001 /u/tester01",
  );
});

test("a password that is on record as the app's own word is withheld by its place, and no gap shows it", () => {
  const { secrets, gate } = newGate();
  const logged = (url) => gate.line({ tab: { event: "navigated", url } }).tab.url;
  const own = "http://a.test/users/test123/home?group=test123";
  expect(logged(own)).toBe(own);
  secrets.learnField({ key: "f", kind: "password", value: "test123", names: ["pw"] }, "tab");
  for (const url of [own, "/oauth?grant_type=test123&x=test123"]) secrets.guessable.noteSentUrl(url);
  expect(logged(`${own}&grant_type=test123&x=test123`)).toBe(`${own}&grant_type=test123&x=<redacted>`);
  expect(gate.text('login(user: "test123", password:\\"test123\\")')).toBe(
    'login(user: "test123", password:\\"<redacted>\\")',
  );
});

test.each([
  ...["blue-kettle", "San Francisco", "anna@example.com", "iPhone15Pro", "2026-03-14", "2026-03-14T10:00:00Z"].map(
    (value) => ["pref", value, false],
  ),
  ["pref", "k3j5h7g9f1", true],
  ["sessionid", "blue-kettle", true],
])("the seeded %s=%s is searched for later: %s", (name, value, isSearched) => {
  const { secrets, gate } = newGate();
  secrets.learnSeeded(value, name);
  expect(gate.text(`/find/${value}`)).toBe(`/find/${isSearched ? "<redacted>" : value}`);
});

test.each([
  ['query { login(apiSecret: "%s") }', "text"],
  ['{"query":"mutation { a(apiSecret: \\"%s\\") }"}', "application/json"],
  ['fetch("/in", { body: JSON.stringify({password: "%s"}) })', "text/javascript"],
  ["<script>config = { 'csrf-token': '%s' }</script><p>Hello", "text/html"],
  ['<body data-api-key="%s"><p>Hello', "text/html"],
])("a credential within %j is withheld", (text, type) => {
  const { gate } = newGate();
  const given = text.replace("%s", "Plain77canary");
  expect(type === "text" ? gate.text(given) : gate.response(given, type)).toBe(text.replace("%s", "<redacted>"));
});

test.each([
  'input.type = shown ? "text" : "password"; kind = a ? "password" : "text1234"',
  '({ password: "Passwort vergessen?", token: "/api/v2/token", secret: "#secret-2" })',
  'log("password: " + word + " of 2")',
])("the script %j stays as it is", (code) => expect(newGate().gate.response(code, "text/javascript")).toBe(code));

test("a page of deeply nested tags is read, and loses its hidden token", () => {
  const page = (value) => `${"<div>".repeat(200_000)}<input type="hidden" name="z" value="${value}">`;
  expect(newGate().gate.response(page(HEX), "text/html") === page("<redacted>")).toBe(true);
});

test.each([
  [`New API key\nFor project Apollo:\n%s`, BODY],
  ["Search Your verification code: %s", "738492"],
  ["Order history. Your verification code is %s", "738492"],
  ["%s is your verification code", "482913"],
  ["headers: { authorization: 'Basic ' + btoa('bob:%s') }", "Basis#66f"],
])("the secret in %j is withheld", (text, secret) => {
  expect(newGate().gate.text(text.replace("%s", secret))).not.toContain(secret);
});

test.each([
  "Meet us in wing b2c3 hall east",
  "Forgot password? Call 555-0142",
  "Change password Windows10Pro",
  "Backup codes macbook14 thinkpad14",
  "/search?key=iPhone16Pro",
])("%j is ordinary", (text) => expect(newGate().gate.text(text)).toBe(text));

const UUID = "550e8400-e29b-41d4-a716-446655440000";
test.each([
  [`<h1>APIキー</h1><input readonly value="%s">`, BODY, false],
  ['<input type="hidden" name="_wpnonce" value="%s">', "a1b2c3d4e5", false],
  ['<input type="hidden" name="z" value="%s">', "qhzvoeimauxlpwkateryobnicudjesaf", false],
  ['<input type="hidden" name="next" value="%s">', "Q3_Report2026_v2b", true],
  [`<form action="/items/${UUID}"><input type="hidden" name="item" value="%s">`, UUID, true],
])("in the page %j, %s is kept: %s", (page, value, isKept) => {
  const kept = newGate().gate.response(page.replace("%s", value), "text/html");
  expect(kept).toBe(page.replace("%s", isKept ? value : "<redacted>"));
});

test("a path of 400,000 dots is read like any other text", () => {
  const page = `<pre>tests/${".".repeat(400_000)}F`;
  expect(newGate().gate.response(page, "text/html") === page).toBe(true);
});

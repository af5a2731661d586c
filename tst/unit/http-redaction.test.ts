import { expect, test } from "vitest";
import { newGate } from "../support/ledger.ts";

function redacted(request) {
  const { gate, secrets } = newGate(['hunter2 "&é', "4242424242"]);
  secrets.learnField({ key: "f", kind: "card", value: "737", names: ["c"] }, "tab");
  return gate.request({ url: "/", headers: [], ...request });
}
const redactBody = (text, value) => redacted({ headers: [{ name: "Content-Type", value }], body: { text } }).body.text;
const FORM = "application/x-www-form-urlencoded";
const part = (head, value) => `--b\r\nContent-Disposition: form-data; ${head}\r\n\r\n${value}\r\n`;
const multipart = (...values) =>
  `${['name="note"', 'name="password"', 'name="cv"; filename="cv.txt"'].map((head, n) => part(head, values[n])).join("")}--b--\r\n`;

test.each([
  [
    FORM,
    "user=ada+l&password=abc&x=hunter2+%22%26%C3%A9&c=737&n=7370",
    "user=ada+l&password=<redacted>&x=<redacted>&c=<redacted>&n=7370",
  ],
  [
    FORM,
    `data=${encodeURIComponent('{"a":1,"token":"t"}')}`,
    "data=%7B%22a%22%3A1%2C%22token%22%3A%22<redacted>%22%7D",
  ],
  [
    "application/json",
    '{ "id": 12345678901234567890, "price": 1.50 }',
    '{ "id": 12345678901234567890, "price": 1.50 }',
  ],
  [
    "text/plain",
    '{"id":12345678901234567890,"auth":{"k":["v",1,true]},"n":4242424242,"s":"a hunter2 \\"&\\u00e9"}',
    '{"id":12345678901234567890,"auth":{"k":["<redacted>","<redacted>",true]},"n":"<redacted>","s":"a <redacted>"}',
  ],
  ["multipart/form-data; boundary=b", multipart("hello", "abc", "my life"), multipart("hello", "<redacted>", "")],
  [
    FORM,
    "code=SAVE10&session%5Bemail%5D=ada&key=0123456789abcdef",
    "code=SAVE10&session%5Bemail%5D=ada&key=<redacted>",
  ],
  [
    "application/json",
    '{"max_tokens":5,"secretary":"a","session":{"title":"b"},"code":"0123456789abcdef"}',
    '{"max_tokens":5,"secretary":"a","session":{"title":"b"},"code":"<redacted>"}',
  ],
  ["text/plain", "anything", undefined],
  ["application/json", '{"password": "cut sho', undefined],
])("a %s body loses its credentials and keeps the rest (%#)", (type, body, expected) => {
  expect(redactBody(body, type)).toBe(expected);
  // Each request is redacted twice: when it is sent, and when it is written.
  expect(expected && redactBody(expected, type)).toBe(expected);
});

test.each([
  ["Sec-Fetch-Mode", "navigate", "navigate"],
  ["Cookie", "a=1; b=2", "a=<redacted>; b=<redacted>"],
  ["Set-Cookie", "a=1; Path=/", "a=<redacted>"],
  ["Authorization", "Basic YTpi", "<redacted>"],
  ["X-Tenant", "anything", "<redacted>"],
  ["Referer", "http://a.test/4242424242?token=t&q=1", "http://a.test/<redacted>?token=<redacted>&q=1"],
])("the header %s", (name, value, expected) => {
  expect(redacted({ headers: [{ name, value }] }).headers[0]).toEqual({ name, value: expected });
});

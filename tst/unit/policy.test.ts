import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { loadPolicy } from "../../cli/settings/policy-file.ts";
import { ToolPolicy } from "../../drivers/policy/tool-policy.ts";
import { HostList } from "../../protocol/policy.ts";
import { logFile } from "../support/logs.ts";
import { rule } from "../support/policy.ts";

const CLICK = {
  name: "click",
  inputSchema: {
    type: "object",
    properties: { button: { type: "string", default: "left" }, n: { type: "number" } },
    required: ["button"],
    additionalProperties: false,
  },
};
async function judge(policy, { urls = ["http://shop.test/"], ...call } = {}) {
  const compiled = policy instanceof ToolPolicy ? policy : await ToolPolicy.compile(policy);
  const around = {
    tools: async () => [CLICK, { name: "browser_evaluate", inputSchema: {} }],
    urls: async () => urls ?? undefined,
  };
  return compiled.judge({ role: "default", tool: "click", args: {}, acts: true, ...call }, around);
}

describe("rules", () => {
  const rules = [
    rule("small", "has(args.n) && args.n < 10", "allow"),
    rule("pay", 'url.contains("/pay")', "ask"),
    rule("admin", 'url.contains("/admin")', "deny"),
  ];
  test.each([
    ["no match allows", {}, { effect: "allow", rule: undefined }],
    ["the first match decides", { args: { n: 1 }, urls: ["/admin"] }, { effect: "allow", rule: "small" }],
    ["a later one gets its turn", { args: { n: 11 }, urls: ["/pay/admin"] }, { effect: "ask", rule: "pay" }],
    ["of several pages the strictest counts", { urls: ["/pay", "/admin", "/"] }, { effect: "deny", rule: "admin" }],
    ["a page that is not known denies", { urls: null }, { effect: "deny", rule: "pay" }],
    [
      "arguments are checked first",
      { args: { n: "1" }, urls: ["/pay"] },
      { effect: "invalid", why: expect.stringContaining('"n" must be number') },
    ],
    ["a key that the tool would pass over is no error", { args: { reasoning: "x" } }, { effect: "allow" }],
    ["an unknown tool is not asked about", { tool: "other", urls: ["/pay"] }, { effect: "invalid" }],
  ])("%s", async (_name, call, expected) => {
    expect(await judge({ rules }, call)).toMatchObject(expected);
  });

  test.each(["args.missing == 1", "tool", "int(args.button) > 1"])(
    "%s cannot be evaluated, so it denies, quoting nothing",
    async (when) => {
      const verdict = await judge({ rules: [rule("odd", when, "allow")] }, { args: { button: "hunter2" } });
      expect(verdict).toEqual({ effect: "deny", rule: "odd", why: 'rule "odd" could not be evaluated, which denies' });
    },
  );

  test("a rule sees the tool's defaults", async () => {
    expect((await judge({ rules: [rule("left", 'args.button == "left"', "ask")] })).effect).toBe("ask");
  });
});

test("a role holds what it is granted, and one that is not named holds nothing", async () => {
  const policy = await ToolPolicy.compile({ roles: { reviewer: ["click", "webmcp_*"] } });
  const held = (role) => ["click", "click_at", "webmcp_pay"].filter((tool) => policy.holds(role, tool));
  expect(["reviewer", "default", "constructor"].map(held)).toEqual([["click", "webmcp_pay"], [], []]);
});

test("hosts match by name, subdomain and port", () => {
  const hosts = new HostList(["Shop.test", "*.cdn.test", "api.test:443", "[::1]:81", "bücher.test"]);
  const allowed = [
    "http://shop.test:81/",
    "wss://a.b.cdn.test",
    "https://api.test",
    "http://[::1]:81",
    "http://xn--bcher-kva.test",
    "data:,",
  ];
  const others = [
    "http://a.shop.test",
    "http://cdn.test",
    "http://api.test",
    "http://shop.test@evil.test",
    "http://evilcdn.test",
    "http://[::1]",
  ];
  expect([...allowed, ...others].filter((url) => hosts.allows(url))).toEqual(allowed);
});

describe("a policy file", () => {
  const yaml = /```yaml\n(.*?)```/s.exec(readFileSync("docs/policy.md", "utf8"))[1];
  const json = JSON.stringify(
    { hosts: ["shop.test", "*.cdn.test"], rules: [rule("no-scripts", 'tool == "browser_evaluate"', "deny")] },
    null,
    "\t",
  );
  test.each([
    ["the manual's", yaml],
    ["with a BOM and CRLF", `\uFEFF${yaml.replaceAll("\n", "\r\n")}`],
    ["in UTF-16", Buffer.from(`\uFEFF${yaml}`, "utf16le")],
    ["as JSON with tabs", json],
  ])("is read %s", async (_name, content) => {
    const { hosts, tools } = await loadPolicy(logFile(content, "policy"));
    expect(hosts).toEqual(["shop.test", "*.cdn.test"]);
    expect(await judge(tools, { role: "shopper", tool: "browser_evaluate" })).toMatchObject({
      effect: "deny",
      rule: "no-scripts",
    });
  });

  test.each([
    ["", /is empty/],
    ['{"hosts": ["a",\n  "b"}', /line 2, column 6/],
    ["rules: []\nrules: []", /line 2, column 1: .*unique/],
    ["hosts: []\nrule: []", /line 2, column 1: unknown field "rule"/],
    ["hosts:\n  - a.test\n  - https://b.test/", /line 3, column 5: "hosts.1" must be a host such as/],
    ["hosts: [a.test:99999]", /line 1, column 9: "hosts.0" is no host/],
    ["roles:\n  reviewer: browser_snapshot", /line 2, column 3: "roles.reviewer" must be array/],
    ["rules:\n  - name: a\n    when: acts\n    then: block", /line 4, column 5: .*must be one of/],
    [
      "rules:\n  - name: a\n    when: tool ==\n    then: deny",
      /line 3, column 5: the "when" of rule "a": at its character 6/,
    ],
    ["rules:\n  - {name: a, when: tol == 'x', then: deny}", /it uses tol, which is not among role, tool/],
    ["rules:\n  - {name: a, when: url.includes('x'), then: deny}", /it calls includes, which is no function/],
    [
      "rules:\n  - {name: a, when: acts, then: ask}\n  - {name: a, when: acts, then: ask}",
      /line 3, .*two rules are named "a"/,
    ],
  ])("that is bad is refused by its place (%#)", async (content, message) => {
    await expect(loadPolicy(logFile(content, "policy"))).rejects.toThrow(message);
  });
});

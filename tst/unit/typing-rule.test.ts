import { describe, expect, test } from "vitest";
import { ledger, newTab } from "../support/ledger.ts";

const tab = newTab("A");
const insert = (text, verdict) => ["Input.insertText", { tab, params: { text }, verdict }];

async function typed(request, commands, ending, options) {
  const book = ledger(options);
  const entry = book.begin({ tool: "browser_type", ...request });
  const lines = [];
  for (const command of commands) lines.push(await book.command(...command));
  return { call: await book.end(entry, ending), lines, ...book };
}

describe("typed text", () => {
  const args = { target: "e6", text: "hello there" };
  const withheld = { target: "e6", text: { length: 11 } };

  test("is kept after a clean check, and is in no draft", async () => {
    const { call, lines, drafts } = await typed({ args }, [insert("hello there", "clean")]);
    expect(call.args).toEqual(args);
    expect(lines[0].params).toEqual({ text: "hello there" });
    expect(JSON.stringify(drafts)).not.toContain("hello");
  });

  test.each(["secret", "doubt"])("is withheld after a check that says %s", async (verdict) => {
    const { call, lines } = await typed({ args }, [insert("hello there", verdict)]);
    expect(call.args).toEqual(withheld);
    expect(lines[0].params).toEqual({ text: { length: 11 } });
  });

  test("is withheld when there was no check", async () => {
    expect((await typed({ args }, [])).call.args).toEqual(withheld);
  });

  const form = {
    tool: "browser_fill_form",
    args: {
      fields: [
        { name: "Name", value: "ada" },
        { name: "Key", value: "hunter2" },
      ],
    },
  };

  test("of a form is judged field by field", async () => {
    const { call } = await typed(form, [insert("ada", "clean"), insert("hunter2", "secret")]);
    expect(call.args.fields).toEqual([
      { name: "Name", value: "ada" },
      { name: "Key", value: { length: 7 } },
    ]);
  });

  test("that a failed form never got to type is withheld, also from its error", async () => {
    const { call } = await typed(form, [insert("ada", "clean")], {
      ok: false,
      error: 'Timeout: \x1b[2mfill("hunter2")',
    });
    expect(call.args.fields).toEqual([
      { name: "Name", value: "ada" },
      { name: "Key", value: { length: 7 } },
    ]);
    expect(call.error).toBe('Timeout: fill("<redacted>")');
  });

  test("too short to search for is still taken out of an error that quotes it", async () => {
    const { call } = await typed({ args: { text: "737" } }, [], {
      ok: false,
      error: 'fill("737") failed after 737 ms',
    });
    expect(call.error).toBe('fill("<redacted>") failed after 737 ms');
  });

  test("is taken out of the call's other arguments", async () => {
    const { call, drafts } = await typed({ args: { element: "box for hunter2", text: "hunter2" } }, []);
    expect(JSON.stringify([call, drafts])).not.toContain("hunter2");
  });
});

describe("a key", () => {
  const key = (params, verdict) => ledger().command("Input.dispatchKeyEvent", { tab, params, verdict });
  const names = { key: "q", code: "KeyQ", windowsVirtualKeyCode: 81, modifiers: 8 };

  test("that is not clean loses every field that names it", async () => {
    expect((await key({ type: "keyDown", text: "q", unmodifiedText: "q", ...names }, "secret")).params).toEqual({
      type: "keyDown",
      text: { length: 1 },
    });
    expect((await key({ type: "keyUp", ...names }, "doubt")).params).toEqual({ type: "keyUp" });
  });

  test.each(["Enter", "Tab", "Escape"])("%s keeps its name in a secret field", async (name) => {
    expect((await key({ type: "keyDown", key: name }, "secret")).params.key).toBe(name);
  });

  test("that is called Enter and types a letter is withheld", async () => {
    expect((await key({ type: "keyDown", key: "Enter", text: "q" }, "secret")).params).toEqual({
      type: "keyDown",
      text: { length: 1 },
    });
  });
});

describe("a tool that we know nothing about", () => {
  const request = { tool: "log_in", args: { name: "ada lovelace", word: "hunter2", site: "http://shop.test/" } };

  test("loses the strings that it typed into a secret field, and keeps the rest", async () => {
    const { call, drafts } = await typed(request, [insert("ada lovelace", "clean"), insert("hunter2", "secret")]);
    expect(call.args).toEqual({ ...request.args, word: { length: 7 } });
    expect(drafts[0].action.args).toEqual({ name: { length: 12 }, word: { length: 7 }, site: "http://shop.test/" });
  });

  test("loses those that it may have meant to type when it fails", async () => {
    const { call } = await typed(request, [insert("ada lovelace", "clean")], {
      ok: false,
      error: "no field for hunter2",
    });
    expect(call).toMatchObject({
      args: { name: "ada lovelace", word: { length: 7 } },
      error: "no field for <redacted>",
    });
  });
});

describe("scripts", () => {
  const request = { tool: "browser_evaluate", args: { function: "() => { box.value = 'hunter2' }" } };
  const run = [
    "Runtime.callFunctionOn",
    { tab, params: { functionDeclaration: "() => 1", arguments: [{ value: "hunter2" }] } },
  ];

  test("a command keeps lengths, and a call keeps its code once the fields are read", async () => {
    const { call, lines } = await typed(request, [run]);
    expect(lines[0].params).toEqual({ functionDeclaration: { length: 7 }, arguments: [{ length: 7 }] });
    expect(call.args).toEqual(request.args);
  });

  test("code is withheld when the fields could not be read, and its literals leave the error", async () => {
    const { call } = await typed(request, [run], { ok: false, error: "Error: hunter2" }, { fieldsRead: false });
    expect(call).toMatchObject({ args: { function: { length: 31 } }, error: "Error: <redacted>" });
  });
});

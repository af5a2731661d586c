import { describe, expect, test } from "vitest";
import { connectCdp } from "../support/cdp.ts";
import { until } from "../support/util.ts";
import {
  BAD_VALUE,
  clickCorner,
  CORNER,
  data,
  failure,
  file,
  linesOf,
  mouse,
  op,
  show,
  typing,
  untilPage,
  untilTitle,
  useServer,
  world,
} from "./server.ts";

useServer();

test("navigate and history move the page tab", async () => {
  const [first, second] = [await show("<title>one</title>"), await show("<title>two</title>")];
  expect(await op("page/state")).toEqual({ tab: expect.any(String), url: second, title: "two" });
  expect(await failure("history", { direction: "forward" })).toBe(BAD_VALUE);
  expect(await failure("history", { direction: "sideways" })).toBe(BAD_VALUE);
  await op("history", { direction: "back" });
  expect((await untilTitle("one")).url).toBe(first);
  await op("history", { direction: "forward" });
  await untilTitle("two");
  const loads = () => world.site.requests.filter(({ url }) => second.endsWith(url)).length;
  const before = loads();
  await op("history", { direction: "reload" });
  await until(() => loads() > before);
  for (const url of ["http://127.0.0.1:1/", "no address"]) expect(await failure("navigate", { url })).toBe(BAD_VALUE);
});

test("page/capture is a PNG of the viewport's size", async () => {
  await show("<h1>Hello</h1>");
  const { png, page } = await op("page/capture");
  const bytes = Buffer.from(png, "base64");
  expect(bytes.toString("latin1", 1, 4)).toBe("PNG");
  expect({ width: bytes.readUInt32BE(16), height: bytes.readUInt32BE(20) }).toEqual(await op("page/viewport"));
  expect(page).toEqual(await op("page/state"));
});

test("page/capture is blank when the page does not paint", async () => {
  await show(
    `<button ${CORNER} onclick="setTimeout(() => { for (const end = Date.now() + 6000; Date.now() < end; ); }, 200)">`,
  );
  await clickCorner();
  expect(await until(async () => (await op("page/capture")).blank)).toBe(true);
});

describe("page/input", () => {
  test("sends its events in order, or none if one is not input", async () => {
    await show(`<input ${CORNER} oninput="document.title = value">`);
    expect(
      await failure("page/input", { events: [...mouse(20, 20), ...typing("no"), { method: "Page.reload" }] }),
    ).toBe(BAD_VALUE);
    const key = { method: "Input.dispatchKeyEvent", params: { type: "keyDown", key: "!", text: "!" } };
    await op("page/input", { events: [...mouse(20, 20), ...typing("tea"), key] });
    expect((await untilPage(({ title }) => title.endsWith("!"))).title).toBe("tea!");
  });

  test("keeps ordinary text in the log, and the length of a password", async () => {
    await show(`<input ${CORNER}><input type="password" style="position:fixed;left:0;top:100px;height:60px">`);
    const lines = await linesOf(async () => {
      await op("page/input", { events: [...mouse(20, 20), ...typing("ada lovelace")] });
      await op("page/input", { events: [...mouse(20, 120), ...typing("Zx81-canary-pass")] });
    });
    expect(lines.map(({ action }) => action.params.events[2].params.text)).toEqual(["ada lovelace", { length: 16 }]);
  });
});

test("a dialog stops input, shows in the state and the record, and is answered", async () => {
  expect(await failure("dialog/answer", { accept: true })).toBe(BAD_VALUE);
  const url = await show(`<button ${CORNER} onclick="document.title = 'got ' + prompt('Name?', 'x')">`);
  const { png } = await op("page/capture");
  await op("page/input", { events: [...mouse(20, 20), ...mouse(20, 20)] });
  const { tab, dialog } = await untilPage((state) => state.dialog);
  expect(dialog).toEqual({ type: "prompt", message: "Name?", default_text: "x" });
  expect(await op("page/capture")).toMatchObject({ png, page: { dialog } });
  await clickCorner();

  await op("dialog/answer", { accept: true, text: "Al" });
  expect(await untilTitle("got Al")).not.toHaveProperty("dialog");
  await clickCorner();
  await untilPage((state) => state.dialog);
  await op("dialog/answer", { accept: false });
  await untilTitle("got null");
  expect((await op("record")).dialogs).toMatchObject([
    { ...dialog, tab, url, answer: "accepted", by: "agent", input: "Al", answered_at: expect.any(String) },
    { answer: "dismissed" },
  ]);
});

test("files/choose fills an open chooser from Uploads, and from nowhere else", async () => {
  await data("data/add", {
    parts: [file("Uploads/cv.txt", "my life"), file("Uploads/b.txt", "b"), file("Downloads/d.txt", "d")],
  });
  const chooser = `<input type="file" ${CORNER} onchange="files[0].text().then((text) => (document.title = text))">`;
  await show(chooser);
  expect(await failure("files/choose", { paths: ["cv.txt"] })).toBe(BAD_VALUE);
  await clickCorner();
  expect((await untilPage((state) => state.file_chooser)).file_chooser).toEqual({ multiple: false });
  for (const paths of [["none.txt"], ["../Downloads/d.txt"], ["/etc/hostname"], ["cv.txt", "b.txt"]])
    expect(await failure("files/choose", { paths })).toBe(BAD_VALUE);
  await op("files/choose", { paths: ["cv.txt"] });
  expect(await untilTitle("my life")).not.toHaveProperty("file_chooser");

  await clickCorner();
  await untilPage((state) => state.file_chooser);
  await show(chooser);
  expect(await op("page/state")).not.toHaveProperty("file_chooser");
});

describe("tabs", () => {
  const active = async () => (await op("tabs/list")).tabs.find((tab) => tab.active).id;

  test("open, come forward and close", async () => {
    const [first] = (await op("tabs/list")).tabs;
    expect(first).toMatchObject({
      url: "about:blank",
      opener: null,
      active: true,
      context: null,
      opened_at: expect.any(String),
    });
    const url = world.site.page("<title>second</title>");
    const { tab: second } = await op("tabs/open", { url });
    expect(await untilTitle("second")).toMatchObject({ tab: second });
    const { tab: third } = await op("tabs/open", { url: "http://127.0.0.1:1/", background: true });
    expect((await op("tabs/list")).tabs.map(({ id }) => id)).toEqual([first.id, second, third]);
    expect(await active()).toBe(second);
    await op("tabs/activate", { tab: first.id });
    expect(await active()).toBe(first.id);

    // Or the end of the third tab's load could fall among these lines.
    await until(async () => (await op("log")).lines.some(({ tab }) => tab?.id === third && tab.failed));
    const lines = await linesOf(() => op("tabs/close", { tab: second }));
    expect(lines).toMatchObject([
      { action: { op: "tabs/close", tab: second } },
      { tab: { event: "closed", by: "agentenv" } },
    ]);
    for (const name of ["tabs/activate", "tabs/close"]) expect(await failure(name, { tab: second })).toBe(BAD_VALUE);
    const client = await connectCdp((await op("cdp", { user: "u" })).ws_url);
    await client.send("Target.closeTarget", { targetId: third });
    const closed = await until(async () => (await op("record")).closed_tabs[1] && op("record"));
    expect(closed.closed_tabs).toMatchObject([
      { id: second, url, title: "second", closed_by: "agentenv" },
      { id: third, closed_by: "unknown" },
    ]);
  });

  test("a popup becomes the page tab, and input goes to its opener once it has closed", async () => {
    const popup = world.site.page(`<title>popup</title><button ${CORNER} onclick="window.close()">`);
    await show(
      `<button ${CORNER} onclick="window.done ? (document.title = 'again') : window.open('${popup}'); done = true">`,
    );
    const opener = await active();
    await clickCorner();
    const { tab } = await untilTitle("popup");
    expect((await op("tabs/list")).tabs[1]).toMatchObject({ id: tab, opener, active: true });
    await op("page/capture");
    await clickCorner();
    await untilPage((state) => state.tab === opener);
    await clickCorner();
    await untilTitle("again");
  });

  test("with none open, the page ops are unavailable until one is", async () => {
    await op("tabs/close", { tab: await active() });
    for (const [name, input] of [
      ["navigate", { url: "about:blank" }],
      ["history", { direction: "reload" }],
      ["page/state"],
      ["page/capture"],
      ["page/input", { events: [] }],
    ])
      expect(await failure(name, input)).toBe("503 device_unavailable");
    const { tab } = await op("tabs/open");
    expect((await op("page/state")).tab).toBe(tab);
  });

  test("an error of the browser's is extension_failed", async () => {
    await show("");
    const client = await connectCdp((await op("cdp", { user: "u" })).ws_url);
    const tab = await client.attach(await active());
    await tab.request("Page.crash");
    expect(await failure("page/input", { events: typing("x") })).toBe("500 extension_failed");
  });
});

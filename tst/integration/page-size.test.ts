import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { findChromium } from "../../relay/browser/find-chromium.ts";
import { findHeadlessShell } from "../support/browsers.ts";
import { serve } from "../support/service.ts";

test.each([
  ["the whole Chromium", () => findChromium(), 717],
  ["its headless shell", findHeadlessShell, 860],
])("in %s every tab has the size that the manual gives", async (_name, find, height) => {
  const service = await serve(["--chromium", find()]);
  const sizes = [await service.relay.op("page/viewport", {})];
  await service.relay.op("tabs/open", { url: "about:blank" });
  sizes.push(await service.relay.op("page/viewport", {}));
  await service.stop();
  expect(sizes).toEqual(Array(2).fill({ width: 1280, height }));
  expect(readFileSync("docs/protocol.md", "utf8")).toContain(`1280 by ${height}`);
});

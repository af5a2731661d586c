import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { asStorageState } from "../../dist/protocol/index.js";
import { chromiumUnderTest } from "../support/browsers.ts";
import { leaksOf } from "../support/leaks.ts";
import { serve } from "../support/service.ts";
import { APPS } from "./apps.ts";
import { perform } from "./perform.ts";

test("a session on Gitea is taken out, lost to a reset and brought back, and Playwright loads it too", async () => {
  const [app, service] = await Promise.all([APPS.gitea.start(), serve(["--network"])]);
  onTestFinished(() => Promise.all([app.stop(), service.stop()]));
  const { relay } = service;
  const agent = await service.agent();
  const task = APPS.gitea.taskOn(app);
  await perform({ ...task, steps: task.steps.slice(0, 4) }, agent);
  await agent.call("browser_evaluate", { function: "() => localStorage.setItem('draft', 'half a thought')" });
  const settings = `${app.url}/user/settings`;
  const landsOn = async () => /Page URL: (\S+)/.exec(await agent.call("browser_navigate", { url: settings }))[1];

  const { parts, state } = await relay.get();
  await relay.reset();
  expect(await landsOn()).toContain("/user/login");
  await relay.reset();
  await relay.add(parts);
  expect(await landsOn()).toBe(settings);

  const browser = await chromium.launch({ executablePath: chromiumUnderTest() });
  onTestFinished(() => browser.close());
  const page = await (await browser.newContext({ storageState: asStorageState(state) })).newPage();
  await page.goto(settings);
  expect([page.url(), await page.evaluate("localStorage.draft")]).toEqual([settings, "half a thought"]);

  const secrets = app.secrets({ cookies: state.cookies, texts: [] });
  expect(secrets.map(([kind]) => kind)).toContain("i_like_gitea");
  expect(secrets.filter(([, value]) => leaksOf(value, service.everythingWritten()).length > 0)).toEqual([]);
});

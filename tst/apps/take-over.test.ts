import { afterAll, beforeAll, expect, test } from "vitest";
import { leaksOf } from "../support/leaks.ts";
import { clickOnTab, liveLinkOf } from "../support/live.ts";
import { runCli, serve } from "../support/service.ts";
import { startReviewer } from "../support/viewer.ts";
import { APPS } from "./apps.ts";

let app;
let service;
let reviewer;
beforeAll(async () => {
  [app, service, reviewer] = await Promise.all([
    APPS.gitea.start(),
    serve(["--await-human", "--full"]),
    startReviewer(),
  ]);
});
afterAll(() => Promise.all([app.stop(), service.stop(), reviewer.close()]));

test("an agent asks for help at Gitea's sign-in, a person signs in on /live, and the agent goes on signed in", async () => {
  const agent = await service.agent();
  const given = [await agent.call("browser_navigate", { url: `${app.url}/user/login` })];
  const place = await agent.call("browser_evaluate", {
    function: "() => document.querySelector('#user_name').getBoundingClientRect().toJSON()",
  });
  const { x, y } = JSON.parse(/\{[^]*?\}/.exec(place)[0]);
  const asked = agent.call("browser_await_human", { reason: "Please sign in to Gitea" });

  const page = await reviewer.open(await liveLinkOf(service));
  await page.getByRole("alert").getByText("Please sign in to Gitea").waitFor();
  await page.getByRole("button", { name: "Take over" }).click();
  await page.getByRole("button", { name: "Hand back" }).waitFor();
  await clickOnTab(page, { x: x + 20, y: y + 10 });
  await page.keyboard.type(app.user);
  await page.keyboard.press("Tab");
  await page.keyboard.type(app.password);
  if (process.env.LIVE_PICTURE)
    await page.waitForTimeout(1000).then(() => page.screenshot({ path: process.env.LIVE_PICTURE }));
  await page.keyboard.press("Enter");
  await page.getByRole("navigation", { name: "Tabs" }).getByText("Dashboard").waitFor();
  await page.getByRole("button", { name: "Hand back" }).click();

  given.push(
    await asked,
    await agent.call("browser_snapshot"),
    await agent.call("browser_network_requests", { static: true }),
  );
  given.push(await agent.call("browser_navigate", { url: `${app.url}/user/settings` }));
  expect(given.at(-1)).toContain(app.user);
  expect(given.at(-1)).toMatch(/Page URL: \S+\/user\/settings\n/);
  await service.stop();
  const report = (await runCli(["report", service.logDir, "--out", "-"])).stdout;
  expect(leaksOf(app.password, [service.everythingWritten(), report, ...given].join())).toEqual([]);
  expect(given[3]).not.toContain("POST");

  const replayed = await runCli(["replay", service.logDir, "--log-dir", `${service.logDir}-again`]);
  expect(replayed).toMatchObject({ code: 1, stdout: expect.stringMatching(/STOPPED at #\d+.*a person took over/) });
});

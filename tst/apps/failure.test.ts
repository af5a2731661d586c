import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { runCli, serve } from "../support/service.ts";
import { tempFolder } from "../support/util.ts";
import { startReviewer } from "../support/viewer.ts";
import { APPS } from "./apps.ts";
import { perform } from "./perform.ts";

let app;
let service;
let reviewer;
let failed;

// An agent signs in, asks for a page that is not there, and clicks on a link that an open menu covers.
beforeAll(async () => {
  [app, service, reviewer] = await Promise.all([
    APPS.gitea.start(),
    serve(["--full", "--timeout-action=2000"]),
    startReviewer(),
  ]);
  const task = APPS.gitea.taskOn(app);
  const agent = await service.agent();
  await perform({ ...task, steps: task.steps.slice(0, 7) }, agent);
  await agent.call("browser_navigate", { url: `${app.url}/marta/trail/settings` });
  await agent.call("browser_click", { target: 'button[data-modal="#delete-repo-modal"]' });
  await agent.call("browser_evaluate", { function: "() => fetch('/marta/trail/issues/404').then(() => {})" });
  const [, target] = /link "Explore" \[ref=(\w+)\]/.exec(await agent.call("browser_snapshot"));
  await agent.attempt("browser_click", { element: "Explore", target });
  await service.stop();
  failed = (await service.log()).calls.at(-1);
});
afterAll(() => Promise.all([app.stop(), reviewer.close()]));

test("one screen shows why a call failed on Gitea", async () => {
  const page = await reviewer.openReport(service.logDir, `#${failed.seq}`, { viewport: { width: 1440, height: 900 } });
  const parts = {
    cause: page.locator(".note", { hasText: "intercepts pointer events" }),
    target: page.locator(".snapshot .target", { hasText: 'link "Explore"' }),
    picture: page.locator(".stage img").last(),
    console: page.getByRole("region", { name: "Console" }).getByText("404"),
    request: page.getByRole("region", { name: "Requests" }).getByText("/issues/404"),
  };
  for (const part of Object.values(parts)) await part.waitFor();
  const screen = await page.locator("article").boundingBox();
  const isShown = ({ y, height }) => y >= screen.y && y + height <= screen.y + screen.height;
  for (const [name, part] of Object.entries(parts))
    expect([name, isShown(await part.boundingBox())]).toEqual([name, true]);
  if (process.env.VIEWER_PICTURE) await page.screenshot({ path: process.env.VIEWER_PICTURE });
  expect(page.trouble).toEqual([]);
});

test("the HAR serves Gitea's sign-in page, whose scripts run", async () => {
  const har = join(tempFolder(), "run.har");
  await runCli(["export", service.logDir, "--format", "har", "--out", har]);
  const { url } = JSON.parse(readFileSync(har, "utf8")).log.entries.find(({ request }) =>
    request.url.includes("/user/login"),
  ).request;
  const page = await reviewer.open("about:blank");
  await page.routeFromHAR(har);
  await page.goto(url);
  // Its script gives the menus their role.
  await page.getByRole("menu").first().waitFor();
  expect(await page.title()).toContain("Sign In");
});

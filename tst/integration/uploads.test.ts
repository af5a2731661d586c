import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { filePart } from "../../dist/protocol/index.js";
import { runCli, serve } from "../support/service.ts";
import { startSite } from "../support/site.ts";
import { offerRoots, stdioAgent } from "../support/stdio.ts";
import { fileIn, outcomeOf, UPLOAD_PAGE, upload } from "../support/uploads.ts";
import { tempFolder, until } from "../support/util.ts";

let site;
beforeAll(async () => (site = await startSite()));
afterAll(() => site.close());

const QUICK = "--timeout-settle=50";

async function started(args) {
  const service = await serve(args);
  onTestFinished(() => service.stop());
  return service;
}

test("a stdio client uploads from each of its roots, and by no path from elsewhere", async () => {
  const [first, second, home, cwd] = [tempFolder(), tempFolder(), tempFolder(), tempFolder()];
  const key = fileIn(home, "id_ed25519");
  mkdirSync(join(first, "folder"));
  for (const link of ["link", "folder/link"]) symlinkSync(key.path, join(first, link));
  const agent = await stdioAgent([QUICK], { roots: [first, second], cwd, env: { HOME: home } });
  for (const path of [key.path, relative(first, key.path), "link", "folder", home])
    expect([path, await upload(site, agent, { ...key, path })]).toEqual([path, "refused"]);
  expect(await upload(site, agent, fileIn(cwd))).toBe("refused");
  const dropped = await agent.attempt("browser_drop", { target: "input", paths: [key.path] });
  expect(await outcomeOf(site, dropped, key.text)).toBe("refused");
  expect([await upload(site, agent, fileIn(first)), await upload(site, agent, fileIn(second))]).toEqual([
    "sent",
    "sent",
  ]);
});

test("one with no roots has the folder that it started tabtrail in, unless that holds the home folder", async () => {
  const [home, project] = [tempFolder(), tempFolder()];
  const inProject = await stdioAgent([QUICK], { cwd: project, env: { HOME: home } });
  expect(await upload(site, inProject, fileIn(home))).toBe("refused");
  expect(await upload(site, inProject, fileIn(project))).toBe("sent");
  expect(await upload(site, await stdioAgent([QUICK], { cwd: home, env: { HOME: home } }), fileIn(home))).toBe(
    "refused",
  );
});

test("a client on HTTP has Uploads and its own downloads, whatever roots it claims", async () => {
  const [home, output] = [tempFolder(), tempFolder()];
  const service = await started([QUICK, "--output-dir", output]);
  const agent = await service.agent({ capabilities: { roots: {} } });
  offerRoots(agent, [home]);
  const key = fileIn(home);
  for (const path of [key.path, "notes.txt"]) expect(await upload(site, agent, { ...key, path })).toBe("refused");
  await service.relay.add([filePart("Uploads/cv.txt", "seeded for upload")]);
  expect(await upload(site, agent, { path: "cv.txt", text: "seeded for upload" })).toBe("sent");
  await agent.call("browser_click", { target: "a" });
  await until(() => existsSync(join(output, "report.txt")));
  expect(await upload(site, agent, { path: join(output, "report.txt"), text: "the report" })).toBe("sent");
});

test("a wrapped server is confined too", async () => {
  const [root, home] = [tempFolder(), tempFolder()];
  const server = [resolve("node_modules/.bin/chrome-devtools-mcp"), "--browser-url", "{cdp_url}"];
  const agent = await stdioAgent(
    ["--", process.execPath, ...server, "--no-usage-statistics", "--no-performance-crux"],
    {
      roots: [root],
      env: { CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS: "1", CHROME_DEVTOOLS_MCP_NO_USAGE_STATISTICS: "1" },
    },
  );
  await agent.call("navigate_page", { pageId: 1, type: "url", url: site.page(UPLOAD_PAGE) });
  const [, uid] = /uid=(\S+) \w+ "Pick"/.exec(await agent.call("take_snapshot", { pageId: 1 }));
  const send = async ({ path, text }) =>
    outcomeOf(site, await agent.attempt("upload_file", { pageId: 1, uid, filePaths: [path] }), text);
  expect([await send(fileIn(home)), await send(fileIn(root))]).toEqual(["refused", "sent"]);
});

test("a tool that tabtrail does not know is told of no file outside, at any depth", async () => {
  const agent = await (await started(["--", process.execPath, "tst/support/wrapped-server.mjs"])).agent();
  const { path } = fileIn(tempFolder());
  for (const args of [{ path }, { files: [path] }, { attachments: [{ filePath: path }] }])
    expect((await agent.attempt("state", args)).text).toMatch(/^\[refused by tabtrail\]/);
  expect(await agent.call("state", { path: "/", text: path })).toContain("cancelled");
});

test("a replay uploads from --files-dir alone", async () => {
  const folder = tempFolder();
  const service = await started([QUICK, "--allow-unrestricted-file-access"]);
  const file = fileIn(folder);
  expect(await upload(site, await service.agent(), file)).toBe("sent");
  await service.stop();
  site.requests.length = 0;
  const replay = (...flags) =>
    runCli(["replay", service.logDir, QUICK, "--log-dir", join(tempFolder(), "log"), ...flags], { cwd: folder });
  expect([await replay(), site.received(file.text)]).toMatchObject([
    { code: 1, stdout: expect.stringContaining("--files-dir") },
    false,
  ]);
  expect([(await replay("--files-dir", folder)).code, site.received(file.text)]).toEqual([0, true]);
});

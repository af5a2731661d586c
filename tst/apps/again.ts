import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { runCli } from "../support/service.ts";
import { tempFolder } from "../support/util.ts";
import { APPS } from "./apps.ts";

/** Runs `work` on a fresh instance that has the recording's password, unless `options` say otherwise. */
export async function onFreshApp(name, { password }, work, { change = undefined, ...options } = {}) {
  const app = await APPS[name].start({ password, ...options });
  try {
    await change?.(app);
    const result = await work(app);
    return { ...result, outcome: await APPS[name].taskOn(app).outcome().catch(String) };
  } finally {
    await app.stop();
  }
}

export async function replayOn(app, { service, task, password = "" }) {
  const folder = tempFolder();
  const [secrets, logDir] = [join(folder, "secrets.env"), join(folder, "log")];
  writeFileSync(secrets, `APP_PASSWORD='${password}'\n`);
  const rebase = `--rebase=${task.url}=${app.url}`;
  const { code, stdout, stderr } = await runCli([
    "replay",
    service.logDir,
    rebase,
    ...(password ? ["--secrets", secrets] : []),
    "--log-dir",
    logDir,
    "--json",
  ]);
  if (code > 1 || !stdout) throw new Error(stderr);
  return { code, logDir, ...JSON.parse(stdout) };
}

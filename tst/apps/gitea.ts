import { execFile } from "node:child_process";
import { chownSync, copyFileSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { tempFolder } from "../support/util.ts";
import { install } from "./install.ts";
import { strongPassword } from "./password.ts";
import { freePort, jsonApi, startServer } from "./server.ts";

const NOBODY = 65534;

const settings = (home, port, account, more) => `
RUN_USER = ${account}
WORK_PATH = ${home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = MEMORY
[security]
INSTALL_LOCK = true
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[openid]
ENABLE_OPENID_SIGNIN = false
[oauth2]
; Spares making an RSA key at each start.
JWT_SIGNING_ALGORITHM = HS256
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
${more}
`;

/** Gitea: pages made by the server, whose forms are often sent by `fetch`. */
export async function startGitea({ password = strongPassword(), ini = "" } = {}) {
  const [home, port, user] = [tempFolder(), await freePort(), "marta"];
  const url = `http://127.0.0.1:${port}`;
  const [program, config] = [join(home, "gitea"), join(home, "app.ini")];
  // Gitea does not run as root, and nobody else can reach root's cache, so it runs from a copy.
  const isRoot = process.getuid() === 0;
  const account = isRoot ? "nobody" : userInfo().username;
  copyFileSync(join(install("gitea"), "gitea"), program);
  writeFileSync(config, settings(home, port, account, ini));
  if (isRoot) for (const path of [home, config]) chownSync(path, NOBODY, NOBODY);
  const options = {
    cwd: home,
    env: { PATH: process.env.PATH, HOME: home, USER: account },
    ...(isRoot && { uid: NOBODY, gid: NOBODY }),
  };

  const stop = await startServer(program, ["web", "--config", config], { ...options, readyUrl: `${url}/api/healthz` });
  const flags = [`--username=${user}`, `--password=${password}`, `--email=${user}@example.test`];
  await promisify(execFile)(
    program,
    ["admin", "user", "create", "--config", config, ...flags, "--must-change-password=false"],
    options,
  ).catch(async (error) => {
    await stop();
    throw error;
  });

  return {
    url,
    user,
    password,
    api: jsonApi(`${url}/api/v1`, { authorization: `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}` }),
    /** The run's secrets, as [name, value], from the cookies that the browser held and the texts that the agent read. */
    secrets: ({ cookies, texts }) => [
      ["password", password],
      ...cookies.filter(({ name }) => /^(i_like_gitea|_csrf)$/.test(name)).map(({ name, value }) => [name, value]),
      ...texts.flatMap((text) => text.match(/(?<=: "?)[0-9a-f]{40}(?="?$)/gm) ?? []).map((hex) => ["API token", hex]),
    ],
    stop,
  };
}

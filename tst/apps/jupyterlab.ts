import { createHash, randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { tempFolder } from "../support/util.ts";
import { install } from "./install.ts";
import { strongPassword } from "./password.ts";
import { freePort, jsonApi, startServer } from "./server.ts";

const FILES = {
  "work/data/readings.txt": "12 14 11\n",
  "work/data/raw/sensor.txt": "north\n",
  "work/reports/summary.txt": "All is well.\n",
  "settings/@jupyterlab/apputils-extension/notification.jupyterlab-settings": JSON.stringify({
    fetchNews: "false",
    checkForUpdates: false,
  }),
};

/** JupyterLab: one document, which pushes the path of whatever has the focus. */
export async function startJupyterLab({ password = strongPassword() } = {}) {
  const [bin, home, port] = [install("jupyterlab"), tempFolder(), await freePort()];
  const url = `http://127.0.0.1:${port}`;
  const [token, salt] = [24, 6].map((length) => randomBytes(length).toString("hex"));
  const config = {
    ServerApp: { ip: "127.0.0.1", port, port_retries: 0, root_dir: join(home, "work"), allow_root: true },
    IdentityProvider: { token },
    PasswordIdentityProvider: {
      hashed_password: `sha256:${salt}:${createHash("sha256").update(password).update(salt).digest("hex")}`,
    },
    LabApp: {
      open_browser: false,
      user_settings_dir: join(home, "settings"),
      // Each of these would ask the outside world.
      news_url: null,
      check_for_updates_class: "jupyterlab.NeverCheckForUpdate",
      extension_manager: "readonly",
    },
  };
  for (const [name, text] of Object.entries({ ...FILES, "config.json": JSON.stringify(config) })) {
    mkdirSync(dirname(join(home, name)), { recursive: true });
    writeFileSync(join(home, name), text);
  }

  const stop = await startServer(join(bin, "jupyter-lab"), ["--config", join(home, "config.json")], {
    cwd: home,
    // With no other PATH it finds no Node, and so looks for no language servers and checks no build.
    env: { PATH: bin, HOME: home },
    readyUrl: `${url}/api`,
  });
  return {
    url,
    password,
    api: jsonApi(`${url}/api`, { authorization: `token ${token}` }),
    /** The page is given the API token, and sends it with each request. */
    secrets: ({ cookies }) => [
      ["password", password],
      ["API token", token],
      // Tornado's cookies also hold the time, which any log does, so the secret is their longest run of hex digits.
      ...cookies.map(({ name, value }) => [name === "_xsrf" ? name : "session cookie", /[0-9a-f]{32,}/.exec(value)[0]]),
    ],
    stop,
  };
}

import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { tempFolder } from "../support/util.ts";
import { install } from "./install.ts";
import { strongPassword } from "./password.ts";
import { freePort, jsonApi, startServer } from "./server.ts";

/** Django's admin in German, with the site in kasse/. The server itself says what its secrets were. */
export async function startDjango({ password = strongPassword() } = {}) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const stop = await startServer(join(install("django"), "python"), ["-B", "-m", "kasse"], {
    cwd: tempFolder(),
    env: { PYTHONPATH: fileURLToPath(new URL(".", import.meta.url)), PORT: String(port), PASSWORD: password },
    readyUrl: `${url}/harness/secrets`,
  });
  const api = jsonApi(`${url}/harness`);
  return { url, password, api, secrets: () => api("/secrets"), stop };
}

import { execFileSync } from "node:child_process";
import { chmodSync, rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
rmSync("dist", { recursive: true, force: true });
try {
  const vite = ["node_modules/vite/bin/vite.js", "build"];
  for (const tool of [["node_modules/typescript/bin/tsc"], vite, [...vite, "--config", "vite.cli.config.mjs"]]) {
    execFileSync(process.execPath, tool, { stdio: ["ignore", 2, 2] });
  }
} catch {
  process.exit(1);
}
chmodSync("dist/cli/main.js", 0o755);
writeFileSync("dist/.built", "");

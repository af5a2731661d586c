import { defineConfig } from "vitest/config";

const project = (name, timeout, more = {}) => ({
  test: {
    name,
    include: [`tst/${name}/**/*.test.ts`],
    setupFiles: ["tst/support/setup.ts"],
    testTimeout: timeout,
    hookTimeout: timeout,
    ...more,
  },
});

// Node reads these certificates at every start, which doubles its cost, and traffic on loopback needs none.
const OFFLINE = { env: { NODE_EXTRA_CA_CERTS: "" } };

export default defineConfig({
  test: {
    // Each integration file runs its own Chromium; more than two at once starves a small machine.
    maxWorkers: 2,
    projects: [
      project("unit", 60_000, OFFLINE),
      project("integration", 180_000, OFFLINE),
      project("conformance", 120_000, OFFLINE),
      project("apps", 300_000, { globalSetup: "tst/apps/fetch.ts" }),
      project("package", 600_000),
      project("docker", 900_000),
    ],
  },
});

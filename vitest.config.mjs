import { defineConfig } from "vitest/config";

const project = (name, timeout, more = {}) => ({
  test: {
    name,
    include: [`tst/${name}/**/*.test.ts`],
    setupFiles: ["tst/support/setup.ts"],
    // Loading is half a second a file, so a worker keeps its modules, and Node loads the build as it is.
    server: { deps: { external: [/\/dist\//] } },
    isolate: false,
    testTimeout: timeout,
    hookTimeout: timeout,
    ...more,
  },
});

// Node reads these certificates at every start, which doubles its cost, and traffic on loopback needs none.
const OFFLINE = { env: { NODE_EXTRA_CA_CERTS: "" } };
const IN_A_BROWSER = { ...OFFLINE, globalSetup: "tst/support/browsers.ts" };

// `npm test` runs these beside the unit tests, so keep them to about a minute.
const MAIN_JOB = ["tst/integration/main-job.test.ts", "tst/integration/getting-started.test.ts"];

export default defineConfig({
  test: {
    // Each integration file runs its own Chromium. Three at once keep two cores busy, and more starve them.
    maxWorkers: 3,
    projects: [
      project("unit", 60_000, OFFLINE),
      project("main-job", 180_000, { ...IN_A_BROWSER, include: MAIN_JOB }),
      project("integration", 180_000, { ...IN_A_BROWSER, exclude: MAIN_JOB }),
      project("conformance", 120_000, IN_A_BROWSER),
      project("apps", 300_000, { globalSetup: "tst/apps/fetch.ts" }),
      project("package", 600_000),
      project("docker", 900_000),
    ],
  },
});

import { install, VERSIONS } from "./install.ts";

try {
  for (const name of Object.keys(VERSIONS)) install(name);
} catch (error) {
  console.error(`tabtrail: ${error.message}`);
  process.exit(2);
}

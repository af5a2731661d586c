import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const ROOT = dirname(createRequire(import.meta.url).resolve("tabtrail/package.json"));

/** A path in tabtrail's own package. A module's own place does not tell, since the command is bundled. */
export const inPackage = (...path: string[]): string => join(ROOT, ...path);

import { install, installPython, VERSIONS } from "./install.ts";

export default function installApps() {
  for (const name of Object.keys(VERSIONS)) install(name);
  installPython();
}

import { defineConfig } from "vite";
import { viteSingleFile } from "vite-plugin-singlefile";

export default defineConfig({
  root: "reader/viewer/page",
  logLevel: "warn",
  plugins: [viteSingleFile()],
  build: { outDir: "../../../dist/reader/viewer/page", emptyOutDir: true, modulePreload: false },
});

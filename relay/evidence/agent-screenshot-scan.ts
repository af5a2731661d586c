import { isObject, type JsonObject } from "../../common/json.ts";
import type { ScanRequest } from "./safe-capture.ts";

/** The look for a client's `Page.captureScreenshot`. That cannot be taken again, so it has the layout from the start. */
export const screenshotScan = ({ clip, format, captureBeyondViewport }: JsonObject): ScanRequest => ({
  id: 0,
  withLayout: true,
  canPaint: (viewport) =>
    format !== "webp" &&
    captureBeyondViewport !== true &&
    (!isObject(clip) || Object.entries(viewport).every(([side, length]) => Math.abs(Number(clip[side]) - length) < 1)),
});

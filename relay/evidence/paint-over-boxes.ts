import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { ignore } from "../../common/promise-helpers.ts";
import type { Box } from "../page/watcher-messages.ts";

/** `boxes` are in fractions of `viewport`. */
type Job = { bytes: Uint8Array; viewport: { width: number; height: number }; boxes: Box[] };

const DEADLINE_MS = 20_000;
const IDLE_MS = 30_000;

/** This function runs in the worker, from its source text, so it can use nothing from outside itself. */
function paintJobs(from: string): void {
  const { parentPort } = process.getBuiltinModule("node:worker_threads");
  const load = process.getBuiltinModule("node:module").createRequire(from);
  const jpeg = load("jpeg-js") as typeof import("jpeg-js");
  const { PNG } = load("pngjs") as typeof import("pngjs");
  const GREY = Buffer.from([64, 64, 64, 255]);
  parentPort?.on("message", ({ bytes, viewport, boxes }: Job) => {
    const png = bytes[0] === 0x89 ? PNG.sync.read(Buffer.from(bytes)) : undefined;
    const { data, width, height } = png ?? jpeg.decode(bytes);
    if (Math.abs((width / viewport.width) * viewport.height - height) > 3) throw new Error("it is not of the viewport");
    for (const box of boxes) {
      const [left, right] = [Math.floor(box.x * width), Math.min(Math.ceil((box.x + box.width) * width), width)];
      const bottom = Math.min(Math.ceil((box.y + box.height) * height), height);
      for (let row = Math.floor(box.y * height); row < bottom && left < right; row++)
        data.fill(GREY, 4 * (row * width + left), 4 * (row * width + right));
    }
    parentPort.postMessage(png ? PNG.sync.write(png) : jpeg.encode({ data, width, height }, 75).data);
  });
}

let worker: Worker | undefined;
let idle: NodeJS.Timeout | undefined;
let turn: Promise<unknown> = Promise.resolve();

function dismiss(): undefined {
  void worker?.terminate();
  worker = undefined;
}

async function run(job: Job): Promise<Buffer> {
  clearTimeout(idle);
  const source = `(${paintJobs.toString()})(${JSON.stringify(import.meta.url)})`;
  worker ??= new Worker(source, { eval: true, execArgv: [] }).on("error", ignore);
  worker.postMessage(job);
  const [bytes] = (await once(worker, "message", { signal: AbortSignal.timeout(DEADLINE_MS) })) as [Uint8Array];
  worker.unref();
  idle = setTimeout(dismiss, IDLE_MS).unref();
  return Buffer.from(bytes);
}

/**
 * Fills boxes of a JPEG or a PNG, and gives `undefined` if that fails. The codecs take a good part of a second, so they run
 * in a worker, where no command waits for them. It starts with the first picture that needs it.
 */
export function paint(job: Job): Promise<Buffer | undefined> {
  const painted = turn.then(() => run(job)).catch(dismiss);
  turn = painted;
  return painted;
}

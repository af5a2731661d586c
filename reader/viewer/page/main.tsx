import { render } from "preact";
import { UPDATE_CLASS, UPDATES_PATH, type Update } from "../update.ts";
import { count } from "../../log/words.ts";
import { App } from "./app.tsx";
import { ShownLogBuilder } from "./shown-log.ts";
import "./style.css";
import "./lanes.css";
import "./steps.css";
import "./detail.css";

const root = document.getElementById("app") as HTMLElement;
const embedded = [...document.getElementsByClassName(UPDATE_CLASS)];
const builder = new ShownLogBuilder(embedded.length === 0);
let timer: ReturnType<typeof setTimeout> | undefined;
let pauseMs = 0;

function draw(): void {
  timer = undefined;
  const start = performance.now();
  render(
    builder.isReady ? <App log={builder.build()} /> : <p class="empty">Reading {count(builder.lineCount, "line")}…</p>,
    root,
  );
  // A long log is drawn less often, so that following it leaves time to use it.
  pauseMs = 4 * (performance.now() - start);
}

function take(update: Update): void {
  builder.add(update);
  timer ??= setTimeout(draw, pauseMs);
}

async function follow(): Promise<void> {
  const { body } = await fetch(UPDATES_PATH);
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader?.read(); read?.value !== undefined; read = await reader?.read()) {
    const [first = "", ...others] = read.value.split("\n");
    const lines = [rest + first, ...others];
    rest = lines.pop() ?? "";
    for (const line of lines) take(JSON.parse(line) as Update);
  }
}

for (const element of embedded) {
  builder.add(JSON.parse(element.textContent) as Update);
  element.remove();
}
if (embedded.length > 0) draw();
else
  follow().catch(() => take({ state: "still", error: "The viewer's server has stopped. This is what it had sent." }));

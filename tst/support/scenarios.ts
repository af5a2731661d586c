// Everything clickable sits at one spot, so that a bare click at (20, 20) reaches it.
export const STYLE = "<style>#it { position: fixed; left: 0; top: 0; width: 200px; height: 100px; border: 0 }</style>";
const link = (attributes) => `<a id="it" ${attributes}>go</a>`;
const button = (handler) => `<button id="it" onclick="${handler}">go</button>`;

const click = ({ tab }) => tab.click(20, 20);
const script =
  (expression) =>
  ({ tab }) =>
    tab.request("Runtime.evaluate", { expression, userGesture: true });
const enter = async ({ tab }) => {
  await tab.evaluate("it.focus()");
  await tab.enter();
};

/** Keeps innocent commands in flight, so that a cause judged by timing would be judged wrongly. */
const NOISE = {
  scripts: ({ tab }) =>
    Promise.all([
      tab.request("Runtime.evaluate", {
        expression: "new Promise((done) => setTimeout(done, 30))",
        awaitPromise: true,
      }),
      tab.request("Runtime.evaluate", { expression: "document.title" }),
    ]),
  // These name each call that the page is about to make, and make none of them.
  words: ({ tab }) =>
    tab.request("Runtime.evaluate", {
      expression: `(() => { function close() {} close(); new XMLHttpRequest().open("GET", "/");
        if (!self) { window.open(); alert(); history.back(); window.close(); location = "/next" }
        return new Promise((done) => setTimeout(done, 30)) })()`,
      awaitPromise: true,
    }),
  clicks: ({ tab }) =>
    Promise.all(
      ["mouseMoved", "mousePressed", "mouseReleased"].map((type) =>
        tab.request("Input.dispatchMouseEvent", { type, x: 300, y: 300, button: "left", clickCount: 1 }),
      ),
    ),
};

const UP = "Input.dispatchMouseEvent";
const KEY = "Input.dispatchKeyEvent";
const RUN = "Runtime.evaluate";
const byInput = (name, html, events = ["navigated"], act = click, method = UP) => ({
  name,
  html,
  act,
  events,
  link: "input",
  method,
});
const byScript = (name, expression, events = ["navigated"], html = "") => ({
  name,
  html,
  act: script(expression),
  events,
  link: "script",
  method: RUN,
});
/** The page acts once its request for /gate is answered, which the test does when the noise is under way. */
const byPage = (name, action, noise, events = ["navigated"]) => ({
  name,
  html: `<script>fetch("/gate").then(() => setTimeout(() => { ${action} }, 20))</script>`,
  noise,
  events,
});

/** Ways to put off `then`, as the body of a function. */
const LATER = {
  "an await": (then) => `await fetch("/first"); await fetch("/second"); ${then}`,
  "a timer": (then) => `setTimeout(() => { ${then} }, 50)`,
  "an XHR": (then) =>
    `const xhr = new XMLHttpRequest(); xhr.open("GET", "/first"); xhr.onload = () => { ${then} }; xhr.send()`,
  "a message": (then) =>
    `const { port1, port2 } = (self.channel = new MessageChannel()); port1.onmessage = () => { ${then} }; port2.postMessage(0)`,
};
const MOVES = { "calls pushState": "history.pushState(null, '', '/next')", "sets location": "location = '/next'" };
const handler = (body) => `<button id="it">go</button><script>it.onclick = async () => { ${body} }</script>`;
const afterInput = (name, html, ...rest) => ({ ...byInput(name, html, ...rest), link: "async" });

/** The click and the poller run one function, so that no place in the code tells them apart. */
const twin = (later, move) => `<button id="it">go</button><script>
  async function work(event) { const moves = !event && self.isDue; if (moves) isDue = false; ${later(`if (moves) ${move}`)} }
  it.addEventListener("click", work);
  it.addEventListener("click", () => { isDue = true });
  setInterval(work, 100);
</script>`;

const ASYNC = Object.entries(LATER).flatMap(([wait, later]) =>
  Object.entries(MOVES).flatMap(([moves, move]) => [
    afterInput(`a handler that ${moves} after ${wait}`, handler(later(move))),
    {
      name: `a poller that ${moves} after ${wait}, during a click`,
      html: twin(later, move),
      act: click,
      events: ["navigated"],
    },
  ]),
);

/** Tab events of known cause. `link` and `method` name it; a scenario without them is the page's own doing. */
export const SCENARIOS = [
  byInput("a link", link('href="/next"')),
  byInput("a link that redirects", link('href="/redirect?to=/next"')),
  byInput("a link within the page", link('href="#part"')),
  byInput("Enter on a link", link('href="/next"'), ["navigated"], enter, KEY),
  byInput("a submit button", '<form action="/next" method="post"><button id="it">go</button></form>'),
  byInput("Enter in a form", '<form action="/next"><input id="it" name="q"></form>', ["navigated"], enter, KEY),
  byInput("a handler that sets location", button("location = '/next'")),
  byInput("a handler that calls pushState", button("history.pushState(null, '', '/next')")),
  byInput("a handler that submits a form", `<form action="/next"></form>${button("document.forms[0].submit()")}`),
  byInput("a handler that reloads", button("location.reload()")),
  byInput("a handler that goes back", button("history.back()")),
  byInput("a handler that opens a popup", button("window.open('/next')"), ["opened", "navigated"]),
  byInput("a handler that sends a blank popup on", button("window.open().location = '/next'"), ["opened", "navigated"]),
  byInput("a noopener link", link('href="/next" target="_blank" rel="noopener"'), ["opened", "navigated"]),
  byInput("a middle click", link('href="/next"'), ["opened", "navigated"], ({ tab }) => tab.click(20, 20, "middle")),
  byInput("a handler that asks first", button("if (confirm('Sure?')) location = '/next'"), ["dialog", "navigated"]),
  byInput("a link to a file", link('href="/file"'), ["download"]),
  byInput("a download link", link('href="/next" download="page.html"'), ["download"]),
  { ...byInput("a handler that closes its window", button("window.close()"), ["closed"]), asPopup: true },
  {
    ...byInput("a link in a frame to the top", "", ["navigated"]),
    framed: { html: link('href="/next" target="_top"') },
  },
  {
    ...byInput("a popup from another site's frame", "", ["opened", "navigated"]),
    framed: { html: button("window.open('/next')"), elsewhere: true },
  },
  byScript("a script that sets location", "location.href = '/redirect?to=/next'"),
  byScript("a script that calls pushState", "history.pushState(null, '', '/next')"),
  byScript(
    "a script that calls the page's function",
    "go()",
    ["navigated"],
    "<script>function go() { location.assign('/next') }</script>",
  ),
  byScript("a script that clicks a link", "it.click()", ["navigated"], link('href="/next"')),
  byScript(
    "a script that clicks a noopener link",
    "it.click()",
    ["opened", "navigated"],
    link('href="/next" target="_blank"'),
  ),
  byScript("a script that submits a form", "document.forms[0].submit()", ["navigated"], '<form action="/next"></form>'),
  byScript("a script that opens a popup", "void window.open('/next')", ["opened", "navigated"]),
  byScript("a script that alerts", "alert('Hello')", ["dialog"]),
  byScript("a script that goes back", "history.back()"),
  { ...byScript("a script that closes its window", "window.close()", ["closed"]), asPopup: true },
  byPage("a timer that navigates amid scripts", "location = '/next'", NOISE.scripts),
  byPage("a timer that navigates amid clicks", "location = '/next'", NOISE.clicks),
  byPage("a timer that calls pushState amid clicks", "history.pushState(null, '', '/next')", NOISE.clicks),
  byPage(
    "a timer that clicks a link amid scripts",
    "Object.assign(document.createElement('a'), { href: '/next' }).click()",
    NOISE.scripts,
  ),
  byPage(
    "a timer that submits a form amid clicks",
    "document.body.appendChild(Object.assign(document.createElement('form'), { action: '/next' })).submit()",
    NOISE.clicks,
  ),
  byPage("a timer that opens a popup amid scripts", "window.open('/next')", NOISE.scripts, ["opened", "navigated"]),
  byPage("a timer that opens a popup amid clicks", "window.open('/next')", NOISE.clicks, ["opened", "navigated"]),
  byPage(
    "an animation frame that opens a popup amid clicks",
    "requestAnimationFrame(() => window.open('/next'))",
    NOISE.clicks,
    ["opened", "navigated"],
  ),
  byPage("a timer that alerts amid scripts", "alert('Hello')", NOISE.scripts, ["dialog"]),
  byPage("a timer that reloads amid scripts", "location.reload()", NOISE.scripts),
  byPage("a timer that goes back amid clicks", "history.back()", NOISE.clicks),
  {
    ...byPage("a timer that closes its window amid clicks", "window.close()", NOISE.clicks, ["closed"]),
    asPopup: true,
  },
  byPage(
    "a meta refresh amid clicks",
    "document.head.insertAdjacentHTML('beforeend', '<meta http-equiv=refresh content=0;url=/next>')",
    NOISE.clicks,
  ),
  byPage("a timer that opens a popup amid scripts that name it", "window.open('/next')", NOISE.words, [
    "opened",
    "navigated",
  ]),
  byPage("a timer that alerts amid scripts that name it", "alert('Hello')", NOISE.words, ["dialog"]),
  byPage("a timer that goes back amid scripts that name it", "history.back()", NOISE.words),
  byPage("a timer that navigates amid scripts that name it", "location = '/next'", NOISE.words),
  {
    ...byPage("a timer that closes its window amid scripts that name it", "window.close()", NOISE.words, ["closed"]),
    asPopup: true,
  },
  ...ASYNC,
  {
    ...afterInput("a timer that a click set", button("setTimeout(() => { location = '/next' }, 50)")),
    noise: NOISE.scripts,
  },
  afterInput(
    "a handler that submits a form after an await",
    `<form action="/next"></form>${handler("await fetch('/first'); document.forms[0].submit()")}`,
  ),
  afterInput(
    "a handler that saves a file after an await",
    handler(
      "await fetch('/first'); Object.assign(document.createElement('a'), { href: '/next', download: 'a' }).click()",
    ),
    ["download"],
  ),
  afterInput(
    "Enter in a form that is sent by fetch",
    `<form onsubmit="fetch('/first').then(() => location.reload()); return false"><input id="it"></form>`,
    ["navigated"],
    enter,
    KEY,
  ),
  {
    ...byScript("a timer that a script set", "setTimeout(() => { location = '/next' }, 50)"),
    link: "async",
    noise: NOISE.scripts,
  },
  {
    ...byScript(
      "a script that clicks a button that fetches first",
      "it.click()",
      ["navigated"],
      handler(LATER["an await"](MOVES["sets location"])),
    ),
    link: "async",
  },
  {
    name: "a message that is pushed during a click",
    html: `${handler("await fetch('/first')")}<script>new EventSource("/gate").onerror = () => { location = "/next" }</script>`,
    act: click,
    isGated: true,
    events: ["navigated"],
  },
  {
    name: "a worker's message during a click",
    html: `${handler("await fetch('/first')")}<script>
      new Worker(URL.createObjectURL(new Blob([\`fetch("\${origin}/gate").then(() => postMessage(0))\`]))).onmessage = () => { location = "/next" }</script>`,
    act: click,
    isGated: true,
    events: ["navigated"],
  },
  {
    name: "a session timeout that an earlier call's click started",
    html: handler("self.timeout ??= fetch('/gate').then(() => { location = '/next' })"),
    earlier: click,
    act: click,
    isGated: true,
    events: ["navigated"],
  },
];

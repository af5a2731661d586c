import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";

/** An app that makes up ids, nonces and times. `/mine` needs the cookie `session`. `seen` has what it was asked to do. */
export async function startNotes({ firstNumber = 1, landing = "notes" } = {}) {
  const notes = [];
  const seen = [];
  const key = randomUUID();
  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://notes");
    const send = (html, status = 200) =>
      response.writeHead(status, { "content-type": "text/html" }).end(`<link rel=icon href=data:,>${html}`);
    const go = (location) => response.writeHead(303, { location }).end();
    if (pathname === "/new") {
      notes.push({ number: firstNumber + notes.length, text: searchParams.get("text") });
      return go(`/${landing}/${notes.at(-1).number}?visit=${randomUUID()}&t=${Date.now()}`);
    }
    if (pathname === "/mine")
      return request.headers.cookie === "session=signed-in-4711" ? send("<h1>Mine</h1>") : go("/login");
    const note = notes.find(({ number }) => pathname === `/notes/${number}/star`);
    if (note) seen.push(`starred ${note.text}`);
    if (pathname === `/shared/${key}`) seen.push("opened the shared page");
    if (pathname === "/signed") seen.push(`signed ${searchParams.get("u")} ${searchParams.get("p")}`);
    const box = (top) => `style="position:fixed;left:0;top:${top}px;width:200px;height:50px"`;
    if (pathname === "/login")
      return send(
        `<form action=/signed><input name=u ${box(0)}><input name=p type=password ${box(100)}><button ${box(200)}>`,
      );
    return send(
      `<p>Share /shared/${key}</p><form action=/new><input name=text aria-label=Note><button>Save</button></form>`,
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, seen, close: () => server.close().closeAllConnections() };
}

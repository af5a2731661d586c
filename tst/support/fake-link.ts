import { CdpConnection } from "../../relay/cdp/cdp-connection.ts";

export const turn = () => new Promise(setImmediate);

/** A link whose browser is the test: it records what is sent, and says what it is told to. */
export function fakeLink(beforeSending = () => true) {
  const sent = [];
  let listener;
  const transport = {
    send: (messages) => sent.push(...messages.map((message) => JSON.parse(message))),
    listen: (onMessage) => (listener = onMessage),
  };
  const link = new CdpConnection(transport, beforeSending, { debug() {}, warn() {} });
  const say = (message) => listener(Buffer.from(JSON.stringify(message)));
  const attach = (letter, parent = link.root) => {
    const sessionId = letter.repeat(32);
    const params = { sessionId, targetInfo: { targetId: letter, type: "page" } };
    say({ method: "Target.attachedToTarget", params, sessionId: parent.id });
    return link.session(sessionId);
  };
  return { link, sent, say, attach };
}

import type { Socket } from "node:net";
import type { WebSocket } from "ws";
import type { ClientSocket } from "../clients/socket-client.ts";
import type { Limits } from "../limits.ts";

const AS_TEXT = { binary: false };
const CLOSE_GRACE_MS = 2000;
const GATHER_MS = 2;

/** A WebSocket as a connection needs it: a turn's messages in one write, and no reader allowed to fall far behind. */
export function clientSocket(webSocket: WebSocket, tcp: Socket, limits: Limits, onTooSlow: () => void): ClientSocket {
  tcp.setKeepAlive(true, limits.keepAliveMs);
  let corked: "no" | "for the turn" | NodeJS.Timeout = "no";
  /** One huge reply that is being read is no backlog. */
  let largest = 0;
  const uncork = (): void => {
    corked = "no";
    tcp.uncork();
  };
  return {
    send(message, moreIsComing = false) {
      if (webSocket.readyState !== webSocket.OPEN) return;
      const backlog = tcp.writableLength;
      largest = Math.max(backlog === 0 ? 0 : largest, message.length);
      if (backlog + message.length - largest > limits.readerBacklogBytes) {
        onTooSlow();
        return webSocket.terminate();
      }
      if (corked === "no") tcp.cork();
      if (corked === "no" && moreIsComing) {
        corked = setTimeout(uncork, GATHER_MS);
      } else if (corked !== "for the turn" && !moreIsComing) {
        if (corked !== "no") clearTimeout(corked);
        corked = "for the turn";
        process.nextTick(uncork);
      }
      webSocket.send(message, AS_TEXT);
    },
    close(code) {
      webSocket.close(code);
      setTimeout(() => webSocket.terminate(), CLOSE_GRACE_MS).unref();
    },
  };
}

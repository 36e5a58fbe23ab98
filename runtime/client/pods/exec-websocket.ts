// The client's end of an exec over a WebSocket. The first byte of each message is its channel.
import { randomBytes } from "node:crypto";
import type { Duplex } from "node:stream";
import { CHANNEL, PROTOCOL, type Session, type Upgrade, type Wire } from "./exec-session.js";
import { acceptKeyFor, webSocketEnd } from "./websocket.js";

export function webSocketUpgrade(hasStdin: boolean): Upgrade {
  const key = randomBytes(16).toString("base64");
  return {
    headers: {
      upgrade: "websocket",
      "sec-websocket-version": "13",
      "sec-websocket-key": key,
      // Only v5 can close stdin. The API server must translate it, and passes v4 on as it is.
      "sec-websocket-protocol": hasStdin ? `${PROTOCOL.v5}, ${PROTOCOL.v4}` : PROTOCOL.v4,
    },
    accept: (headers, socket, session) =>
      headers["sec-websocket-accept"] === acceptKeyFor(key)
        ? webSocketWire(socket, session, headers["sec-websocket-protocol"] === PROTOCOL.v5)
        : undefined,
  };
}

function webSocketWire(socket: Duplex, session: Session, canCloseStdin: boolean): Wire {
  const end = webSocketEnd(socket, "client", {
    onMessage: (data) => session.take(data[0], data.subarray(1)),
    onClose: () => session.conclude(),
    onError: (error) => session.fail(error),
  });
  return {
    ...end,
    sendStdin: (piece) => end.send(Buffer.concat([Buffer.of(CHANNEL.stdin), piece])),
    async endStdin() {
      if (canCloseStdin) await end.send(Buffer.of(CHANNEL.close, CHANNEL.stdin));
    },
  };
}

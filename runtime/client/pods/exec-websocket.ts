// The client's end of an exec over a WebSocket. The first byte of each message is its channel.
import { randomBytes } from "node:crypto";
import type { Duplex } from "node:stream";
import { CHANNEL, PROTOCOL, type Session, type Upgrade, type Wire } from "./exec-session.js";
import { acceptKeyFor, webSocketEnd } from "./websocket.js";

export function webSocketUpgrade(hasStdin: boolean): Upgrade {
  const key = randomBytes(16).toString("base64");
  // Only v5 can close stdin. The API server must translate it, and passes v4 on as it is.
  // The handshake starts the command, so a protocol that would leave it waiting for input is never offered.
  const protocol = hasStdin ? PROTOCOL.v5 : PROTOCOL.v4;
  return {
    headers: {
      upgrade: "websocket",
      "sec-websocket-version": "13",
      "sec-websocket-key": key,
      "sec-websocket-protocol": protocol,
    },
    accept(headers, socket, session) {
      if (headers["sec-websocket-accept"] !== acceptKeyFor(key)) return undefined;
      if (hasStdin && headers["sec-websocket-protocol"] !== protocol) {
        socket.destroy();
        throw session.cannotCloseStdin("The command may have run with no input.");
      }
      return webSocketWire(socket, session);
    },
  };
}

function webSocketWire(socket: Duplex, session: Session): Wire {
  const end = webSocketEnd(socket, "client", {
    onMessage: (data) => session.take(data[0], data.subarray(1)),
    onClose: () => session.conclude(),
    onError: (error) => session.fail(error),
  });
  return {
    ...end,
    sendStdin: (piece) => end.send(Buffer.concat([Buffer.of(CHANNEL.stdin), piece])),
    endStdin: () => end.send(Buffer.of(CHANNEL.close, CHANNEL.stdin)),
  };
}

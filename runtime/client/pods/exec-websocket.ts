// The client's end of an exec over a WebSocket. The first byte of each message is its channel.
import { randomBytes } from "node:crypto";
import type { Duplex } from "node:stream";
import { CHANNEL, PROTOCOL, type Session, type Upgrade, type Wire, write } from "./exec-session.js";
import { acceptKeyFor, encodeFrame, type Frame, FrameReader, OPCODE } from "../websocket.js";

const NORMAL_CLOSURE = Buffer.from([0x03, 0xe8]);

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
  const frames = new FrameReader();
  const send = (opcode: number, payload: Buffer): Promise<void> =>
    write(socket, encodeFrame({ opcode, payload }, "client"));
  // That of the message that is arriving, which may come in several frames.
  let channel: number | undefined;

  function take({ opcode, payload }: Frame): void {
    if (opcode === OPCODE.close) return session.conclude();
    if (opcode === OPCODE.ping) return void send(OPCODE.pong, payload);
    if (opcode === OPCODE.pong) return;
    if (opcode !== OPCODE.continuation) channel = payload[0];
    session.take(channel, opcode === OPCODE.continuation ? payload : payload.subarray(1));
  }

  return {
    receive(chunk) {
      for (const frame of frames.push(chunk)) take(frame);
    },
    sendStdin: (piece) => send(OPCODE.binary, Buffer.concat([Buffer.of(CHANNEL.stdin), piece])),
    async endStdin() {
      if (canCloseStdin) await send(OPCODE.binary, Buffer.of(CHANNEL.close, CHANNEL.stdin));
    },
    ping: () => void send(OPCODE.ping, Buffer.alloc(0)),
    close: () => void send(OPCODE.close, NORMAL_CLOSURE),
  };
}

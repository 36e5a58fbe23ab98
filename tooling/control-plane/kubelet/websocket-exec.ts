// The container's end of an exec over a WebSocket.
import type { Duplex } from "node:stream";
import { CHANNEL } from "../../../runtime/client/pods/exec-session.js";
import { encodeFrame, FrameReader, OPCODE } from "../../../runtime/client/websocket.js";
import { deferred } from "../../../runtime/core/async.js";
import type { Command } from "./exec-handler.js";

/** `socket` has had its handshake. Only protocol v5 can say that stdin has ended. */
export async function serveOverWebSocket(
  socket: Duplex,
  command: Command,
  { hasStdin }: { hasStdin: boolean },
): Promise<void> {
  const frames = new FrameReader();
  const stdin: Buffer[] = [];
  const stdinEnded = deferred();
  socket.on("data", (chunk: Buffer) => {
    for (const { opcode, payload } of frames.push(chunk)) {
      if (opcode === OPCODE.ping && socket.writable) {
        socket.write(encodeFrame({ opcode: OPCODE.pong, payload }, "server"));
      }
      if (opcode === OPCODE.binary && payload[0] === CHANNEL.stdin) stdin.push(payload.subarray(1));
      if (opcode === OPCODE.binary && payload[0] === CHANNEL.close) stdinEnded.resolve();
    }
  });
  if (hasStdin) await stdinEnded.promise;
  for (const { channel, data } of await command(hasStdin ? Buffer.concat(stdin).toString() : undefined)) {
    socket.write(encodeFrame({ opcode: OPCODE.binary, payload: Buffer.concat([Buffer.of(channel), data]) }, "server"));
  }
  socket.end(encodeFrame({ opcode: OPCODE.close, payload: Buffer.alloc(0) }, "server"));
}

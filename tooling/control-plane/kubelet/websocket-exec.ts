// The container's end of an exec over a WebSocket.
import type { Duplex } from "node:stream";
import { CHANNEL } from "../../../runtime/client/pods/exec-session.js";
import { webSocketEnd } from "../../../runtime/client/pods/websocket.js";
import { deferred } from "../../../runtime/core/async.js";
import type { Command } from "./exec-handler.js";

/** `socket` has had its handshake. Only protocol v5 can say that stdin has ended. */
export async function serveOverWebSocket(
  socket: Duplex,
  command: Command,
  { hasStdin }: { hasStdin: boolean },
): Promise<void> {
  const stdin: Buffer[] = [];
  const stdinEnded = deferred();
  const end = webSocketEnd(socket, "server", {
    onMessage(data) {
      if (data[0] === CHANNEL.stdin) stdin.push(data.subarray(1));
      if (data[0] === CHANNEL.close) stdinEnded.resolve();
    },
    onClose: () => undefined,
    onError: () => void socket.destroy(),
  });
  socket.on("data", (chunk: Buffer) => end.receive(chunk));
  if (hasStdin) await stdinEnded.promise;
  for (const { channel, data } of await command(hasStdin ? Buffer.concat(stdin).toString() : undefined)) {
    void end.send(Buffer.concat([Buffer.of(channel), data]));
  }
  end.close();
  socket.end();
}

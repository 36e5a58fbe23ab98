// The client's end of an exec with stdin, over SPDY/3.1. The API server passes that on to the node as it is.
// A WebSocket that can close stdin is translated by the API server, which reports success if it loses the node.
import type { Duplex } from "node:stream";
import { deferred } from "../../core/async.js";
import { CHANNEL, PROTOCOL, type Session, type Upgrade, type Wire, write } from "./exec-session.js";
import { CONTROL, controlFrame, dataFrame, headerBlock, type SpdyFrame, SpdyReader, uint32 } from "./spdy.js";

/** In the order in which client-go opens them. A client's ids are odd. */
const STREAMS = [
  { id: 1, type: "error", channel: CHANNEL.verdict },
  { id: 3, type: "stdin", channel: CHANNEL.stdin },
  { id: 5, type: "stdout", channel: CHANNEL.stdout },
  { id: 7, type: "stderr", channel: CHANNEL.stderr },
] as const;
const STDIN = STREAMS[1].id;
const OUR_PING = 1;
/** No associated stream, priority or slot. */
const UNUSED_FIELDS = Buffer.alloc(6);

export const SPDY_UPGRADE: Upgrade = {
  headers: { upgrade: "SPDY/3.1", "x-stream-protocol-version": PROTOCOL.v4 },
  accept: (headers, socket, session) =>
    headers["x-stream-protocol-version"] === PROTOCOL.v4 ? spdyWire(socket, session) : undefined,
};

function spdyWire(socket: Duplex, session: Session): Wire {
  const frames = new SpdyReader();
  const outputs = new Set<number>(STREAMS.map(({ id }) => id).filter((id) => id !== STDIN));
  // The server drops data on a stream that it has yet to accept.
  const stdinAccepted = deferred();
  const sendOnStdin = (piece?: Buffer): Promise<void> =>
    stdinAccepted.promise.then(() => write(socket, dataFrame(STDIN, piece)));

  function noteEnd(stream: number): void {
    if (outputs.delete(stream) && outputs.size === 0) session.conclude();
  }

  function take(frame: SpdyFrame): void {
    if (frame.is === "data") {
      session.take(STREAMS.find(({ id }) => id === frame.stream)?.channel, frame.payload);
      if (frame.isLast) noteEnd(frame.stream);
      return;
    }
    const id = frame.payload.readUInt32BE(0);
    if (frame.type === CONTROL.synReply && id === STDIN) stdinAccepted.resolve();
    if (frame.type === CONTROL.resetStream) noteEnd(id);
    if (frame.type === CONTROL.ping && id !== OUR_PING) void write(socket, controlFrame(CONTROL.ping, frame.payload));
  }

  for (const [index, { id, type }] of STREAMS.entries()) {
    const headers = headerBlock({ streamtype: type }, { isFirst: index === 0 });
    void write(socket, controlFrame(CONTROL.synStream, uint32(id), UNUSED_FIELDS, headers));
  }
  return {
    receive(chunk) {
      for (const frame of frames.push(chunk)) take(frame);
    },
    sendStdin: sendOnStdin,
    endStdin: sendOnStdin,
    ping: () => void write(socket, controlFrame(CONTROL.ping, uint32(OUR_PING))),
    close: () => undefined,
  };
}

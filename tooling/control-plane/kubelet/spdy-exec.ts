// The container's end of an exec over SPDY/3.1.
// It reads no headers: clients open their streams in a fixed order, and so their ids tell them apart.
import type { Duplex } from "node:stream";
import { CHANNEL } from "../../../runtime/client/pods/exec-session.js";
import {
  CONTROL,
  controlFrame,
  dataFrame,
  headerBlock,
  type SpdyFrame,
  SpdyReader,
} from "../../../runtime/client/pods/spdy.js";
import { deferred } from "../../../runtime/core/async.js";
import type { Command } from "./exec-handler.js";

/** `socket` has had its handshake. */
export async function serveOverSpdy(
  socket: Duplex,
  command: Command,
  { hasStdin }: { hasStdin: boolean },
): Promise<void> {
  const channels: number[] = [CHANNEL.verdict, ...(hasStdin ? [CHANNEL.stdin] : []), CHANNEL.stdout, CHANNEL.stderr];
  const streams: number[] = [];
  const streamOf = (channel: number): number => streams[channels.indexOf(channel)] ?? 0;
  const stdin: Buffer[] = [];
  const [opened, stdinEnded] = [deferred(), deferred()];

  const take = (frame: SpdyFrame): void => {
    if (frame.is === "data") {
      if (frame.stream !== streamOf(CHANNEL.stdin)) return;
      stdin.push(frame.payload);
      if (frame.isLast) stdinEnded.resolve();
    } else if (frame.type === CONTROL.ping) {
      socket.write(controlFrame(CONTROL.ping, frame.payload));
    } else if (frame.type === CONTROL.synStream) {
      const headers = headerBlock({}, { isFirst: streams.length === 0 });
      socket.write(controlFrame(CONTROL.synReply, frame.payload.subarray(0, 4), headers));
      streams.push(frame.payload.readUInt32BE(0));
      if (streams.length === channels.length) opened.resolve();
    }
  };
  const frames = new SpdyReader();
  socket.on("data", (chunk: Buffer) => {
    for (const frame of frames.push(chunk)) take(frame);
  });

  await opened.promise;
  if (hasStdin) await stdinEnded.promise;
  for (const { channel, data } of await command(hasStdin ? Buffer.concat(stdin).toString() : undefined)) {
    socket.write(dataFrame(streamOf(channel), data));
  }
  for (const stream of streams) socket.write(dataFrame(stream));
}

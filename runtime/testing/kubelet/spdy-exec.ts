// The container's end of an exec over SPDY/3.1, which the API server speaks to a kubelet when a client uses protocol v5.
// It reads no headers: the API server opens its streams in a fixed order, and so their ids tell them apart.
import type { Duplex } from "node:stream";
import { CHANNEL } from "../../client/exec.js";
import { deferred } from "../../core/async.js";
import type { Command } from "./exec-handler.js";

const CONTROL = 0x8003;
const [SYN_STREAM, SYN_REPLY, PING] = [1, 2, 6];
const FIN = 1;
const HEAD_BYTES = 8;

/** Header blocks share one zlib stream. Each of ours is a stored block that holds a count of no headers, and a flush. */
const ZLIB_START = Buffer.from([0x78, 0x01]);
const NO_HEADERS = Buffer.from([0, 4, 0, 0xfb, 0xff, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff]);

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

/** `first` is the version and type of a control frame, or the stream of a data frame. */
function frame(first: number, flags: number, payload: Buffer): Buffer {
  return Buffer.concat([uint32(first), uint32(flags * 2 ** 24 + payload.length), payload]);
}

function control(type: number, payload: Buffer): Buffer {
  return frame(CONTROL * 2 ** 16 + type, 0, payload);
}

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

  const take = (head: Buffer, payload: Buffer): void => {
    if (head.readUInt16BE(0) !== CONTROL) {
      if (head.readUInt32BE(0) !== streamOf(CHANNEL.stdin)) return;
      stdin.push(payload);
      if (head.readUInt8(4) & FIN) stdinEnded.resolve();
    } else if (head.readUInt16BE(2) === PING) {
      socket.write(control(PING, payload));
    } else if (head.readUInt16BE(2) === SYN_STREAM) {
      const headers = streams.length === 0 ? [ZLIB_START, NO_HEADERS] : [NO_HEADERS];
      socket.write(control(SYN_REPLY, Buffer.concat([payload.subarray(0, 4), ...headers])));
      streams.push(payload.readUInt32BE(0));
      if (streams.length === channels.length) opened.resolve();
    }
  };
  let unread: Buffer = Buffer.alloc(0);
  socket.on("data", (chunk: Buffer) => {
    unread = Buffer.concat([unread, chunk]);
    while (unread.length >= HEAD_BYTES && unread.length >= HEAD_BYTES + unread.readUIntBE(5, 3)) {
      const end = HEAD_BYTES + unread.readUIntBE(5, 3);
      take(unread.subarray(0, HEAD_BYTES), unread.subarray(HEAD_BYTES, end));
      unread = unread.subarray(end);
    }
  });

  await opened.promise;
  if (hasStdin) await stdinEnded.promise;
  for (const { channel, data } of await command(hasStdin ? Buffer.concat(stdin).toString() : undefined)) {
    socket.write(frame(streamOf(channel), 0, data));
  }
  for (const stream of streams) socket.write(frame(stream, FIN, Buffer.alloc(0)));
}

// The frames of SPDY/3.1, as far as exec needs them. Kubernetes uses no flow control, and no header has to be read.
import { constants, deflateRawSync } from "node:zlib";

export const CONTROL = { synStream: 1, synReply: 2, resetStream: 3, ping: 6 } as const;

const VERSION = 0x8003;
const FIN = 1;
const HEAD_BYTES = 8;
const ZLIB_START = Buffer.from([0x78, 0x01]);

export type SpdyFrame =
  | { readonly is: "control"; readonly type: number; readonly payload: Buffer }
  | { readonly is: "data"; readonly stream: number; readonly isLast: boolean; readonly payload: Buffer };

export function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

export function controlFrame(type: number, ...parts: Buffer[]): Buffer {
  const payload = Buffer.concat(parts);
  return Buffer.concat([uint32(VERSION * 2 ** 16 + type), uint32(payload.length), payload]);
}

/** With no payload, it ends the stream. */
export function dataFrame(stream: number, payload?: Buffer): Buffer {
  if (!payload) return Buffer.concat([uint32(stream), uint32(FIN * 2 ** 24)]);
  return Buffer.concat([uint32(stream), uint32(payload.length), payload]);
}

/** The header blocks that one side sends make one zlib stream, which the first of them begins. */
export function headerBlock(headers: Readonly<Record<string, string>>, { isFirst }: { isFirst: boolean }): Buffer {
  const entries = Object.entries(headers);
  const texts = entries.flat().flatMap((text) => [uint32(Buffer.byteLength(text)), Buffer.from(text)]);
  const block = deflateRawSync(Buffer.concat([uint32(entries.length), ...texts]), {
    finishFlush: constants.Z_SYNC_FLUSH,
  });
  return isFirst ? Buffer.concat([ZLIB_START, block]) : block;
}

export class SpdyReader {
  #unread: Buffer = Buffer.alloc(0);

  /** The frames that this chunk completes. */
  *push(chunk: Buffer): Generator<SpdyFrame> {
    this.#unread = Buffer.concat([this.#unread, chunk]);
    while (this.#unread.length >= HEAD_BYTES) {
      const bytes = this.#unread;
      const end = HEAD_BYTES + bytes.readUIntBE(5, 3);
      if (bytes.length < end) return;
      this.#unread = bytes.subarray(end);
      const payload = bytes.subarray(HEAD_BYTES, end);
      yield bytes.readUInt16BE(0) === VERSION
        ? { is: "control", type: bytes.readUInt16BE(2), payload }
        : { is: "data", stream: bytes.readUInt32BE(0), isLast: (bytes.readUInt8(4) & FIN) !== 0, payload };
    }
  }
}

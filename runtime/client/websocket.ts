// The frames of a WebSocket (RFC 6455), as far as exec needs them: binary messages, pings and closing.
import { createHash, randomBytes } from "node:crypto";

export const OPCODE = { continuation: 0, binary: 2, close: 8, ping: 9, pong: 10 } as const;

const FINAL = 0x80;
const MASKED = 0x80;
const [TWO_BYTE_LENGTH, EIGHT_BYTE_LENGTH] = [126, 127];
/** Kubernetes sends 32 KB at most. */
const MAX_FRAME_BYTES = 16 * 2 ** 20;

export interface Frame {
  readonly opcode: number;
  readonly payload: Buffer;
}

/** What a server answers to a handshake with this key. */
export function acceptKeyFor(key: string): string {
  return createHash("sha1").update(`${key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`).digest("base64");
}

function applyMask(payload: Buffer, mask: Buffer): Buffer {
  return Buffer.from(payload.map((byte, index) => byte ^ mask.readUInt8(index % 4)));
}

/** A payload of under 64 KB. Only a client masks it. */
export function encodeFrame({ opcode, payload }: Frame, sender: "client" | "server"): Buffer {
  const { length } = payload;
  const flag = sender === "client" ? MASKED : 0;
  const size = length < TWO_BYTE_LENGTH ? [flag | length] : [flag | TWO_BYTE_LENGTH, length >> 8, length & 0xff];
  const head = Buffer.from([FINAL | opcode, ...size]);
  if (sender === "server") return Buffer.concat([head, payload]);
  const mask = randomBytes(4);
  return Buffer.concat([head, mask, applyMask(payload, mask)]);
}

export class FrameReader {
  #unread: Buffer = Buffer.alloc(0);

  /** The frames that this chunk completes. */
  *push(chunk: Buffer): Generator<Frame> {
    this.#unread = Buffer.concat([this.#unread, chunk]);
    for (let frame = this.#take(); frame; frame = this.#take()) yield frame;
  }

  #take(): Frame | undefined {
    const bytes = this.#unread;
    if (bytes.length < 2) return undefined;
    const code = bytes.readUInt8(1) & ~MASKED;
    const maskAt = 2 + (code === EIGHT_BYTE_LENGTH ? 8 : code === TWO_BYTE_LENGTH ? 2 : 0);
    const payloadAt = maskAt + (bytes.readUInt8(1) & MASKED ? 4 : 0);
    if (bytes.length < payloadAt) return undefined;

    let length = code;
    if (code === TWO_BYTE_LENGTH) length = bytes.readUInt16BE(2);
    if (code === EIGHT_BYTE_LENGTH) length = Number(bytes.readBigUInt64BE(2));
    if (length > MAX_FRAME_BYTES) throw new RangeError(`a WebSocket frame is larger than ${MAX_FRAME_BYTES} bytes`);
    if (bytes.length < payloadAt + length) return undefined;

    this.#unread = bytes.subarray(payloadAt + length);
    const payload = bytes.subarray(payloadAt, payloadAt + length);
    const mask = bytes.subarray(maskAt, payloadAt);
    return { opcode: bytes.readUInt8(0) & 0x0f, payload: mask.length > 0 ? applyMask(payload, mask) : payload };
  }
}

import { expect, test } from "vitest";
import { acceptKeyFor, encodeFrame, FrameReader, OPCODE } from "../../runtime/client/websocket.js";

const read = (bytes) => {
  const reader = new FrameReader();
  return [...bytes].flatMap((byte) => [...reader.push(Buffer.of(byte))]);
};

// The key and the first frame are the examples of RFC 6455.
test("the handshake's answer", () => {
  expect(acceptKeyFor("dGhlIHNhbXBsZSBub25jZQ==")).toBe("s3pPLMBiTxaQ9kYGzzhZRbK+xOo=");
});

test("a masked frame, and one with an eight-byte length", () => {
  expect(read(Buffer.from("818537fa213d7f9f4d5158", "hex"))).toEqual([{ opcode: 1, payload: Buffer.from("Hello") }]);
  expect(read(Buffer.from("827f000000000000000107", "hex"))).toEqual([{ opcode: 2, payload: Buffer.of(7) }]);
});

test.each([0, 125, 126, 1000])("a frame of %i bytes is read back, however it arrives", (length) => {
  const frame = { opcode: OPCODE.binary, payload: Buffer.alloc(length, "abc") };
  expect(read(Buffer.concat([encodeFrame(frame, "client"), encodeFrame(frame, "server")]))).toEqual([frame, frame]);
});

test("a frame past the limit is refused by its header", () => {
  expect(() => read(Buffer.from("827f0000000100000000", "hex"))).toThrow("is larger than");
});

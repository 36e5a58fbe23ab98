import { createServer } from "node:http2";
import { Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { Http2Session } from "../../runtime/client/transport/http2-session.js";
import { Cancellation, NetworkError } from "../../runtime/client/transport/transport.js";
import { ManualClock } from "../support/clock.js";

const BODY = "the body";

/**
 * Answers with the head and the body in one read that is made from JavaScript, so Node has the body before it tells of
 * the head. A real socket does that now and then, as around a GOAWAY, but not on cue.
 */
function sendToHastyServer(request) {
  const held = [];
  const endOf = (deliver) =>
    new Duplex({
      read: () => undefined,
      write(chunk, _, done) {
        const bytes = Buffer.from(chunk);
        setImmediate(() => deliver(bytes));
        done();
      },
    });
  const near = endOf((bytes) => far.push(bytes));
  const far = endOf((bytes) => {
    held.push(bytes);
    if (Buffer.concat(held).includes(BODY)) near.push(Buffer.concat(held.splice(0)));
  });
  createServer()
    .on("stream", (stream) => {
      stream.respond();
      stream.end(BODY);
    })
    .emit("connection", far);

  const liveness = { clock: new ManualClock(), pingIntervalMs: 1000, pingTimeoutMs: 1000 };
  const session = new Http2Session(new URL("http://localhost"), near, liveness, () => undefined);
  onTestFinished(() => session.destroy(new NetworkError("other", "the test is over")));
  return session.send({ method: "GET", path: "/", ...request }, {}, new Cancellation());
}

test("a list gets the bytes that came with its head", async () => {
  const chunks = [];
  await sendToHastyServer({ receive: () => (chunk) => chunks.push(chunk) });
  expect(Buffer.concat(chunks).toString()).toBe(BODY);
});

test("a watch gets the events that came with its head", async () => {
  const { stream } = await sendToHastyServer({ watch: true });
  expect(await text(stream)).toBe(BODY);
});

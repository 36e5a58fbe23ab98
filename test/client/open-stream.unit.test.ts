import { AsyncLocalStorage, AsyncResource } from "node:async_hooks";
import { once } from "node:events";
import http2 from "node:http2";
import { expect, onTestFinished, test } from "vitest";
import { openStream } from "../../runtime/client/open-stream.js";

/** A session that has yet to connect. */
async function connecting() {
  const server = http2.createServer((_request, response) => response.end());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const session = http2.connect(`http://127.0.0.1:${server.address().port}`);
  onTestFinished(() => {
    session.destroy();
    server.close();
  });
  return session;
}

test("Node's own bind is back after a request, and after one that throws", async () => {
  const { bind } = AsyncResource.prototype;
  const session = await connecting();
  openStream(session, { ":path": "/" }, true).on("error", () => {});
  expect(AsyncResource.prototype.bind).toBe(bind);
  expect(() => openStream(session, { ":unknown": "x" }, true)).toThrow("pseudoheader");
  expect(AsyncResource.prototype.bind).toBe(bind);
});

test("a request that waits for its connection leaves in its caller's async context", async () => {
  const storage = new AsyncLocalStorage();
  const session = await connecting();
  const stream = storage.run("caller", () => openStream(session, { ":path": "/" }, true)).on("error", () => {});
  const context = new Promise((resolve) => stream.once("ready", () => resolve(storage.getStore())));
  expect(await context).toBe("caller");
});

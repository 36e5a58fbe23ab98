import { constants } from "node:http2";
import { describe, expect, test } from "vitest";
import { ManualClock } from "../support/clock.js";
import { connect } from "../support/cluster.js";
import { lacks } from "../support/images.js";
import { observe } from "../support/observed.js";
import { serveTls } from "../support/tls.js";

/** A watch whose connection has had a GOAWAY. A real server cannot be made to send one on cue. */
async function drainingWatch() {
  const watches = [];
  const held = [];
  const { endpoint } = await serveTls(({ url, stream }, response) => {
    if (url === "/slow") return held.push(response);
    if (!url.includes("watch=true")) return response.end('{"metadata":{"resourceVersion":"9"},"items":[]}');
    watches.push({ url, response, session: stream.session });
    response.writeHead(200);
  });
  const clock = new ManualClock();
  const client = connect(endpoint, { clock });
  const seen = observe(client);
  await seen.watching();
  const slow = client.fetch({ method: "POST", path: "/slow", headers: {} }).catch((error) => error);
  await expect.poll(() => held).toHaveLength(1);
  watches[0].session.goaway();
  watches[0].response.write(
    '{"type":"ADDED","object":{"kind":"ConfigMap","metadata":{"name":"a","resourceVersion":"8"}}}\n',
  );
  await expect.poll(() => seen.events).toEqual(["add a"]);
  return { watches, held, slow, clock, seen };
}

describe.skipIf(lacks("openssl"))("after GOAWAY", () => {
  test.each([
    ["is left open", () => undefined],
    ["is ended", ({ response }) => response.end()],
    ["is cut", ({ response }) => response.stream.close(constants.NGHTTP2_INTERNAL_ERROR)],
  ])("a watch that %s goes on over a new connection, with no error or list", async (_, end) => {
    const { watches, clock, seen } = await drainingWatch();
    end(watches[0]);
    await expect
      .poll(() => {
        if (watches.length === 1) clock.advance(500);
        return seen.watches;
      })
      .toBe(2);
    expect(seen.errors).toEqual([]);
    expect(seen.lists).toBe(1);
    expect(watches[1].session === watches[0].session).toBe(false);
    expect(watches[1].url).toContain("resourceVersion=8");
  });

  test("a slow write is not given up for want of a PING", async () => {
    const { held, slow, clock, seen } = await drainingWatch();
    clock.advance(26_000);
    await expect.poll(() => seen.watches + seen.errors.length).toBe(2);
    held[0].end('{"done":true}');
    expect(await slow).toEqual({ done: true });
  });
});

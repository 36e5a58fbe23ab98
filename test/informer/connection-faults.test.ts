import https from "node:https";
import { expect, test } from "vitest";
import { ManualClock } from "../support/clock.js";
import { connect, freshNamespace, relayTo } from "../support/cluster.js";
import { churn, expectCaughtUp, observe, seed } from "../support/observed.js";
import { serve } from "../support/servers.js";

async function throughRelay(options) {
  const { client: admin, endpoint } = await freshNamespace();
  await seed(admin);
  const relay = await relayTo(endpoint.server);
  const seen = observe(connect({ ...endpoint, server: relay.server }, options));
  await seen.watching();
  return { admin, relay, seen };
}

/** Speaks HTTP/1.1 to the client, and passes requests on to the real server unless `intercept` answers them. */
async function throughHttpRelay(intercept, options) {
  const { client: admin, endpoint } = await freshNamespace();
  await seed(admin);
  const open = new Set();
  const { url } = await serve((request, response) => {
    if (intercept(response)) return;
    const upstream = https.request(
      endpoint.server + request.url,
      { headers: { ...request.headers, host: "127.0.0.1" }, ca: endpoint.tls.ca },
      (answer) => {
        response.writeHead(answer.statusCode).flushHeaders();
        open.add({ answer: answer.on("error", () => undefined), response });
        answer.pipe(response);
      },
    );
    upstream.on("error", () => undefined).end();
    response.on("close", () => upstream.destroy());
  });
  const seen = observe(connect({ ...endpoint, server: url }, options));
  await seen.watching();
  return { admin, open, seen };
}

test("a cut connection: the watch resumes with no relist", async () => {
  const { admin, relay, seen } = await throughRelay();
  relay.refusing = true;
  relay.cut();
  await churn(admin);
  relay.refusing = false;
  await expectCaughtUp(admin, seen);
  expect(seen.lists).toBe(1);
  expect(seen.events).toContain("delete reborn");
});

test("a silent connection is noticed within 30 s by default", async () => {
  const clock = new ManualClock();
  const { admin, relay, seen } = await throughRelay({ clock });
  // A connection that answers its pings stays.
  for (let pings = 0; pings < 3; pings++) {
    clock.advance(15_000);
    await expect.poll(() => clock.pending[0]).toBe(15_000);
  }
  expect([seen.errors, relay.connections]).toEqual([[], 1]);

  relay.silence();
  await churn(admin);
  clock.advance(25_000);
  await expect
    .poll(() => seen.errors.map(({ message }) => message))
    .toEqual([expect.stringContaining("did not answer a PING")]);
  clock.advance(800);
  await expectCaughtUp(admin, seen);
});

test("a silent HTTP/1.1 connection is noticed within 30 s too", async () => {
  const clock = new ManualClock();
  const { admin, open, seen } = await throughHttpRelay(() => false, { clock });
  for (const { answer } of open) answer.unpipe();
  await churn(admin);
  clock.advance(28_000);
  await expect.poll(() => seen.errors).toHaveLength(1);
  clock.advance(800);
  await expectCaughtUp(admin, seen);
});

test("a storm of 429s that outlasts the HTTP retries", async () => {
  let [storming, refused] = [false, 0];
  const { admin, open, seen } = await throughHttpRelay(
    (response) => storming && ++refused && response.writeHead(429, { "retry-after": "0" }).end(),
  );
  storming = true;
  for (const { response } of open) response.destroy();
  await churn(admin);
  await expect.poll(() => seen.errors.at(-1)?.cause.code).toBe(429);
  storming = false;
  await expectCaughtUp(admin, seen);
  expect([refused % 11, seen.lists]).toEqual([0, 1]);
});

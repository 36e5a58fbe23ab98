import https from "node:https";
import { isForbidden } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { expect, test } from "vitest";
import { grantAccess } from "../../tooling/control-plane/service-account.js";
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

test("a watch resumes with rights that name only its object, and searches for no labels on the way", async () => {
  const { client: admin, endpoint, namespace } = await freshNamespace();
  const own = [{ apiGroups: [""], resources: ["configmaps"], resourceNames: ["a"], verbs: ["list", "watch"] }];
  const { token } = await grantAccess(
    admin,
    { name: "one", namespace },
    { own, watched: [], cluster: [], fallback: [] },
    [],
  );
  const relay = await relayTo(endpoint.server);
  const direct = connect({ ...endpoint, token, server: relay.server });
  const paths = [];
  const send = (request, cancellation) =>
    paths.push(request.path) && direct.parts.connections.send(request, cancellation);
  const seen = observe(direct.derive({}, { send }), { fieldSelector: "metadata.name=a", labelSelector: "in=yes" });
  await seen.watching();
  relay.cut();
  await admin.create(ConfigMap, { metadata: { name: "a", labels: { in: "yes" } } });
  await expect.poll(() => seen.events).toEqual(["add a"]);
  expect(seen.errors.filter(isForbidden)).toEqual([]);
  const selectorsOf = (path) => decodeURIComponent(path).split(/\?|&(?:limit|watch)=/)[1];
  const [checks, others] = [true, false].map(
    (isCheck) => new Set(paths.filter((path) => path.endsWith("limit=1") === isCheck).map(selectorsOf)),
  );
  expect(checks).toEqual(new Set(["fieldSelector=metadata.name=a"]));
  expect(others).toEqual(new Set(["labelSelector=in=yes&fieldSelector=metadata.name=a"]));
  expect(seen.lists).toBe(1);
});

test.each([
  ["HTTP/2", (options) => throughRelay(options), ({ relay }) => relay.cut()],
  [
    "HTTP/1.1",
    (options) => throughHttpRelay(() => false, options),
    ({ open }) => open.forEach(({ response }) => response.destroy()),
  ],
])("an idle watch over %s that is cut again and again resumes with no wait and no failure", async (_, start, cut) => {
  const clock = new ManualClock();
  const { admin, seen, ...proxy } = await start({ clock });
  for (let cuts = 1; cuts <= 5; cuts++) {
    clock.advance(2000);
    cut(proxy);
    await expect.poll(() => seen.watches + seen.errors.length).toBe(cuts + 1);
    expect([seen.errors, seen.informer.failure]).toEqual([[], undefined]);
  }
  await churn(admin);
  await expectCaughtUp(admin, seen);
  expect(seen.lists).toBe(1);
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

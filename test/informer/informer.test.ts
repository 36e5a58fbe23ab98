import { PassThrough } from "node:stream";
import { createInformer } from "kubewright";
import { ConfigMap, Secret, ServiceAccount } from "kubewright/kinds";
import { describe, expect, onTestFinished, test } from "vitest";
import { PrometheusMetrics } from "../../runtime/operator/prometheus.js";
import { requestToken } from "../../runtime/testing/service-account.js";
import { flush, ManualClock } from "../support/clock.js";
import { connect, freshNamespace } from "../support/cluster.js";
import { observe, seed } from "../support/observed.js";
import { reply, scriptedClient } from "../support/scripted.js";

describe("on the real server", () => {
  test("objects are frozen, have their kind and no managedFields, and are indexed", async () => {
    const { client } = await freshNamespace();
    for (const name of ["a", "b", "c"]) {
      await client.create(ConfigMap, { metadata: { name, labels: { in: "yes" } }, data: { team: "red" } });
    }
    const seen = observe(client, {
      pageSize: 2,
      labelSelector: "in=yes",
      indexes: { team: ({ data }) => [data.team] },
    });
    await seen.initialized;
    const team = (name) => seen.informer.store.byIndex("team", name).map(({ metadata }) => metadata.name);
    const [first] = seen.informer.store.list();
    expect([first instanceof ConfigMap, first.metadata.managedFields, Object.isFrozen(first.metadata.labels)]).toEqual([
      true,
      undefined,
      true,
    ]);
    expect(team("red")).toEqual(["a", "b", "c"]);

    await client.patch(ConfigMap, { name: "a" }, { type: "merge", body: { data: { team: "blue" } } });
    await client.patch(ConfigMap, { name: "b" }, { type: "merge", body: { metadata: { labels: null } } });
    await expect.poll(() => seen.events.slice(3)).toEqual(["update a", "delete b"]);
    expect([team("red"), team("blue")]).toEqual([["c"], ["a"]]);
  });

  test("a metadata-only watch holds none of a Secret's data", async () => {
    const { client, namespace } = await freshNamespace();
    const annotations = { "kubectl.kubernetes.io/last-applied-configuration": "hunter2", kept: "yes" };
    const create = (name) =>
      client.create(Secret, { metadata: { name, annotations }, stringData: { password: "hunter2" } });
    await create("listed");
    const informer = createInformer(client, Secret, { namespace, metadataOnly: true });
    const run = informer.run();
    onTestFinished(run.stop);
    await run.initialized;
    await create("watched");
    await expect
      .poll(() => informer.store.list().map(({ kind, metadata }) => kind + metadata.annotations.kept))
      .toEqual(["Secretyes", "Secretyes"]);
    expect(JSON.stringify(informer.store.list())).not.toMatch(/hunter2|password/);
  });

  test("a missing permission or CRD is reported by name", async () => {
    const { client, endpoint, namespace } = await freshNamespace();
    await client.create(ServiceAccount, { metadata: { name: "nobody" } });
    const nobody = connect({ ...endpoint, token: await requestToken(client, { name: "nobody", namespace }) });
    const seen = observe(nobody, { abortAfterErrorCount: 1, errorStrategy: () => ({ resync: true, backoffMs: 1 }) });
    await expect(seen.initialized).rejects.toThrow(
      /more than 1 consecutive errors when watching configmaps.*forbidden.*Grant list and watch/,
    );
    await expect(seen.done).rejects.toThrow("more than 1");
    expect(nobody.logger.lines).toHaveLength(2);

    const informer = createInformer(client, {
      apiVersion: "absent.io/v1",
      kind: "Ghost",
      plural: "ghosts",
      scope: "Cluster",
    });
    onTestFinished(informer.run().stop);
    await expect
      .poll(() => client.logger.lines[0])
      .toMatch(/ghosts.absent.io: the server does not serve absent.io\/v1 Ghost. Install its CRD/);
  });

  test("handlers never overlap, a late one catches up, and a failed event is retried without holding up others", async () => {
    const clock = new ManualClock();
    const { client } = await freshNamespace(undefined, { clock });
    await seed(client);
    const { informer, initialized } = observe(client);
    await initialized;
    const calls = [];
    let failing = true;
    const handle =
      (type) =>
      async ({ metadata: { name } }) => {
        calls.push(`${type} ${name}`);
        await flush();
        calls.push("end");
        if (failing && name === "gone") throw new Error("not yet");
      };
    informer.on({ add: handle("add"), delete: handle("delete") });
    await client.delete(ConfigMap, { name: "gone" });
    await client.delete(ConfigMap, { name: "reborn" });
    await expect.poll(() => calls.join()).toBe("add changed,end,add gone,end,add reborn,end,delete reborn,end");
    failing = false;
    clock.advance(100);
    await expect.poll(() => calls.slice(8).join()).toBe("add gone,end,delete gone,end");
  });
});

describe("the loop, with scripted replies", () => {
  const object = (name, resourceVersion) => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name, uid: name, resourceVersion },
  });

  function scripted(options) {
    const [clock, metrics] = [new ManualClock(), new PrometheusMetrics()];
    const server = { version: "9007199254740993", items: [object("a", "5")], failWith: undefined, watch: undefined };
    const { client, requests } = scriptedClient(
      ({ watch }) => {
        if (server.failWith) return reply(server.failWith, {});
        if (!watch) return reply(200, { metadata: { resourceVersion: server.version }, items: server.items });
        server.watch = new PassThrough();
        return reply(200, server.watch);
      },
      { clock, metrics },
    );
    const send = (type, body) => server.watch.write(`${JSON.stringify({ type, object: body })}\n`);
    const after = async (ms) => {
      await flush();
      clock.advance(ms);
      await flush();
    };
    const queries = () =>
      requests
        .splice(0)
        .map(({ path }) =>
          path.split("?")[1].replace("watch=true&allowWatchBookmarks=true&resourceVersion=", "watch "),
        );
    return { clock, metrics, server, send, after, queries, seen: observe(client, options) };
  }

  test("a clean end resumes at once from the last bookmark, and never relists", async () => {
    const { server, send, after, queries } = scripted();
    await after(0);
    expect(queries()).toEqual(["limit=500", "watch 9007199254740993&timeoutSeconds=300"]);
    for (let version = 1; version <= 25; version++) {
      send("BOOKMARK", object("", `${version}`));
      server.watch.end();
      await after(0);
      expect(queries()).toEqual([`watch ${version}&timeoutSeconds=300`]);
    }
  });

  test("a 410 in the stream relists after a backoff, and is no error", async () => {
    const { server, send, after, queries, seen } = scripted();
    await after(0);
    Object.assign(server, { version: "7", items: [] });
    send("ERROR", { code: 410, reason: "Expired" });
    await after(799);
    expect(queries()).toHaveLength(2);
    await after(1);
    expect([queries(), seen.errors, seen.events]).toEqual([
      ["limit=500", "watch 7&timeoutSeconds=300"],
      [],
      ["add a", "tombstone a"],
    ]);
  });

  test("a server that has gone back in time is listed again", async () => {
    const { server, after, queries } = scripted();
    await after(0);
    server.version = "7";
    server.watch.destroy();
    await after(800);
    expect(queries().slice(2)).toEqual(["limit=1", "limit=500", "watch 7&timeoutSeconds=300"]);
  });

  test.each([
    ["a line that is not JSON", (watch) => watch.write("hunter2\n")],
    ["a watch that closes at once", (watch) => watch.end()],
  ])("%s leads to a relist", async (_, spoil) => {
    const { server, after, seen } = scripted();
    await after(0);
    spoil(server.watch);
    await after(800);
    expect([seen.lists, seen.errors.length]).toEqual([2, 1]);
    expect(seen.errors[0].message).not.toContain("hunter2");
  });

  test("the backoff is client-go's, faulty hooks do not end it, and stop() ends a wait", async () => {
    const throwing = () => expect.unreachable("a faulty hook");
    const { clock, metrics, server, after, seen } = scripted({ onError: throwing, errorStrategy: throwing });
    server.failWith = 500;
    await after(0);
    const waits = [];
    for (let n = 0; n < 8; n++) await after(waits[waits.push(clock.pending[0]) - 1]);
    expect(waits).toEqual([800, 1600, 3200, 6400, 12_800, 25_600, 30_000, 30_000]);
    expect(await metrics.render()).toMatch(
      /listwatch_resync_errors\{baseURL="[^"]+configmaps"\} 9\n[^]*listwatch_open\{.*\} 1/,
    );
    await seen.stop();
    await seen.done;
    expect(clock.pending).toEqual([]);
    expect(await metrics.render()).toMatch(/listwatch_open\{.*\} 0/);
  });

  test("the count of errors restarts with each accepted watch", async () => {
    const counts = [];
    const { server, after } = scripted({
      abortAfterErrorCount: 1,
      errorStrategy: (_, count) => {
        counts.push(count);
        return { resync: true, backoffMs: 5 };
      },
    });
    for (let n = 0; n < 3; n++) await after(5).then(() => server.watch.destroy());
    await after(5);
    expect(counts).toEqual([1, 1, 1]);
  });

  test("resyncAfterIterations and skipAddEventsOnResync", async () => {
    const { server, after, seen } = scripted({ resyncAfterIterations: 2, skipAddEventsOnResync: true });
    await after(2000);
    server.items = [object("b", "6")];
    for (let n = 0; n < 4; n++) await after(2000).then(() => server.watch.end());
    await after(0);
    expect([seen.lists, seen.watches, seen.events, seen.informer.store.size]).toEqual([3, 5, ["tombstone a"], 1]);
  });
});

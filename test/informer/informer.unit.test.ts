import { PassThrough } from "node:stream";
import { describe, expect, test } from "vitest";
import { PrometheusMetrics } from "../../runtime/operator/prometheus.js";
import { flush, ManualClock } from "../support/clock.js";
import { observe } from "../support/observed.js";
import { reply, scriptedClient } from "../support/scripted.js";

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

  test("a cut is no failure just after a watch has been renewed, but a second one straight after it is", async () => {
    const { server, after, queries, seen } = scripted();
    await after(0);
    await after(300_000);
    server.watch.end();
    await after(0);
    queries();
    server.watch.destroy();
    await after(0);
    expect([queries(), seen.errors]).toEqual([["limit=1", "watch 9007199254740993&timeoutSeconds=300"], []]);
    server.watch.destroy();
    await after(799);
    expect([queries(), seen.informer.failure?.message]).toEqual([[], expect.stringContaining("cut short")]);
  });

  test("a cut that is followed by a refusal is a failure at once", async () => {
    const { server, after, seen } = scripted();
    await after(2000);
    server.failWith = 503;
    server.watch.destroy();
    await after(0);
    expect(seen.informer.failure.cause.code).toBe(503);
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

import { createInformer } from "kubewright";
import { ConfigMap, Secret, ServiceAccount } from "kubewright/kinds";
import { describe, expect, onTestFinished, test } from "vitest";
import { requestToken } from "../../tooling/control-plane/service-account.js";
import { flush, ManualClock } from "../support/clock.js";
import { connect, freshNamespace } from "../support/cluster.js";
import { observe, seed } from "../support/observed.js";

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

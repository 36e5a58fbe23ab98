import fs from "node:fs";
import { join } from "node:path";
import { ConfigMap } from "kubewright/kinds";
import { startTestCluster } from "kubewright/testing";
import { expect, onTestFinished, test } from "vitest";
import { connect, freshNamespace, relayTo } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { merge, operate } from "../support/operators.js";

test("after etcd is restored, one older live read mends every cache, and what was lost is not finalized", async () => {
  const cluster = await startTestCluster({ crds: ["test/fixtures/kinds/crds.yaml"] });
  onTestFinished(() => cluster.stop());
  const plane = cluster.controlPlane;
  const { client, endpoint } = await freshNamespace(plane.endpoint);
  await plane.processes.kill("kube-controller-manager");
  const [clients, finalized] = [[], []];
  const relay = await relayTo(endpoint.server);
  const { reports, logger, operator } = await operate({ ...endpoint, server: relay.server }, Widget, {
    reads: [ConfigMap],
    finalizer: "example.com/bucket",
    setup: (given) => void clients.push(given.client),
    reconcile: async (_, ctx) => ctx.status.set({ note: (await ctx.get(ConfigMap, "source")).data.text }),
    finalize: ({ metadata }) => void finalized.push(metadata.name),
  });
  await client.create(ConfigMap, { metadata: { name: "source" }, data: { text: "backed up" } });
  await client.create(Widget, { metadata: { name: "a" } });
  await expect.poll(async () => (await client.get(Widget, { name: "a" })).status?.note).toBe("backed up");
  const [data, backup] = ["etcd", "backup"].map((name) => join(plane.processes.folder, name));
  fs.cpSync(data, backup, { recursive: true });

  await merge(client, ConfigMap, "source", { data: { text: "lost" } });
  await client.create(Widget, { metadata: { name: "lost" } });
  const notes = () => operator.inspect().watches[0].objects.map(({ status }) => status?.note);
  await expect.poll(notes).toEqual(["lost", "lost"]);
  const latest = Number((await client.list(Widget)).resourceVersion);
  relay.refusing = true;
  for (const name of ["kube-apiserver", "etcd"]) await plane.processes.kill(name);
  fs.rmSync(data, { recursive: true });
  fs.renameSync(backup, data);
  for (const socket of ["localhost:2379", "localhost:2380"]) fs.rmSync(join(plane.processes.folder, socket));
  await plane.startEtcd();
  await plane.startApiServer();

  // Other writes carry the version past the operator's, so that its watches resume as if nothing had happened.
  const { client: other } = await freshNamespace(plane.endpoint);
  for (let version = 0; version <= latest + 100;) {
    version = Number(
      (await other.create(ConfigMap, { metadata: { generateName: "noise-" } })).metadata.resourceVersion,
    );
  }
  relay.refusing = false;
  await expect.poll(() => operator.problems(), { timeout: 90_000 }).toEqual([]);

  await clients[0].get(ConfigMap, { name: "source" });
  await expect.poll(notes).toEqual(["backed up"]);
  await expect.poll(() => reports.at(-1).object.status.note).toBe("backed up");
  await expect.poll(() => logger.lines).toContainEqual(expect.stringMatching(/A restore has lost a resource.*\/lost/));
  expect(finalized).toEqual([]);
  expect((await connect(endpoint).get(Widget, { name: "a" })).status.note).toBe("backed up");
});

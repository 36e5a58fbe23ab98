import { ConfigMap } from "kubewright/kinds";
import { startTestCluster } from "kubewright/testing";
import { expect, onTestFinished, test } from "vitest";
import { connect, freshNamespace } from "../support/cluster.js";
import { observe } from "../support/observed.js";

test("with --goaway-chance, no write fails, and watches move without an error or a gap", async () => {
  const cluster = await startTestCluster({ apiServerFlags: ["--goaway-chance=0.02"] });
  onTestFinished(() => cluster.stop());
  await cluster.controlPlane.processes.kill("kube-controller-manager");
  const { endpoint } = await freshNamespace(cluster.controlPlane.endpoint);
  const client = connect(endpoint, { pingIntervalMs: 200 });
  const seen = observe(client, { labelSelector: "test" });
  await seen.watching();

  const added = [];
  while (seen.watches < 4 && seen.errors.length === 0 && added.length < 3000) {
    const names = Array.from({ length: 20 }, (_, n) => `c${added.length + n}`);
    await Promise.all(names.map((name) => client.create(ConfigMap, { metadata: { name, labels: { test: "" } } })));
    added.push(...names.map((name) => `add ${name}`));
  }
  await expect.poll(() => seen.events.toSorted()).toEqual(added.toSorted());
  expect(seen.errors).toEqual([]);
  expect(seen.watches).toBeGreaterThanOrEqual(4);
  expect(seen.lists).toBe(1);
});

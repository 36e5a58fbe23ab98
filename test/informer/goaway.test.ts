import { defineController, startOperator } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { startTestCluster } from "kubewright/testing";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { connect, freshNamespace, recordingLogger } from "../support/cluster.js";
import { observe } from "../support/observed.js";
import { readiness } from "../support/webhook-replicas.js";

let cluster;
beforeAll(async () => {
  cluster = await startTestCluster({ apiServerFlags: ["--goaway-chance=0.02"] });
  await cluster.controlPlane.processes.kill("kube-controller-manager");
});
afterAll(() => cluster.stop());

test("with --goaway-chance, no write fails, and watches move without an error or a gap", async () => {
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

test("with --goaway-chance, /readyz never fails, and every resource gets its run", async () => {
  const { endpoint } = await freshNamespace(cluster.controlPlane.endpoint);
  const direct = connect(endpoint, { pingIntervalMs: 200 });
  let watches = 0;
  const send = (request, cancellation) => {
    if (request.watch) watches++;
    return direct.parts.connections.send(request, cancellation);
  };
  const reconciled = new Set();
  const operator = await startOperator({
    controllers: [defineController(ConfigMap, { reconcile: ({ metadata }) => void reconciled.add(metadata.name) })],
    client: direct.derive({}, { send }),
    namespaces: [endpoint.namespace],
    logger: recordingLogger(),
    port: 0,
    host: "127.0.0.1",
  });
  onTestFinished(() => operator.stop());

  const created = new Set();
  const answers = new Set();
  while (watches < 5 && created.size < 3000) {
    const name = `c${created.size}`;
    // Over the operator's own connection, so that it is the one to draw a GOAWAY.
    await direct.create(ConfigMap, { metadata: { name } });
    created.add(name);
    answers.add(await readiness(operator));
  }
  expect(answers).toEqual(new Set(["ok\n"]));
  expect(watches).toBeGreaterThanOrEqual(5);
  await expect.poll(() => reconciled).toEqual(created);
});

// An aggregated API's subresource can be an action that knows no dry run, such as the restart of a virtual machine.
import { Service } from "kubewright/kinds";
import { startTestCluster } from "kubewright/testing";
import { expect, onTestFinished, test } from "vitest";
import { PreviewAttempt } from "../../cli/preview/preview-attempt.js";
import { forceDryRun } from "../../tooling/simulation/force-dry-run.js";
import { Snapshot } from "../../tooling/simulation/snapshot.js";
import { serveTls } from "../support/tls.js";

const APIService = {
  apiVersion: "apiregistration.k8s.io/v1",
  kind: "APIService",
  plural: "apiservices",
  scope: "Cluster",
};
const Machine = { apiVersion: "actions.example.com/v1", kind: "Machine", plural: "machines", scope: "Namespaced" };
const RESTART = "/apis/actions.example.com/v1/namespaces/default/machines/a/restart";

test("a preview reads an aggregated API's subresource, and lists a write to it without sending it", async () => {
  const cluster = await startTestCluster();
  onTestFinished(() => cluster.stop());
  const { client: real } = cluster;
  const { port, requests } = await serveTls((_, response) => {
    response.setHeader("content-type", "application/json");
    response.end("{}");
  });
  const service = { name: "actions", namespace: "default" };
  await real.create(Service, { metadata: service, spec: { type: "ExternalName", externalName: "127.0.0.1" } });
  const priorities = { groupPriorityMinimum: 1, versionPriority: 1 };
  await real.create(APIService, {
    metadata: { name: "v1.actions.example.com" },
    spec: {
      group: "actions.example.com",
      version: "v1",
      service: { ...service, port },
      insecureSkipTLSVerify: true,
      ...priorities,
    },
  });
  await expect.poll(() => real.request({ path: RESTART })).toEqual({});

  const client = real.derive({}, { send: forceDryRun(real.parts.requester.settings.send) });
  const attempt = new PreviewAttempt({ client, snapshot: new Snapshot(client) }, "machine");
  expect(await attempt.client.request({ path: RESTART })).toEqual({});
  const machine = { metadata: { name: "a", namespace: "default" } };
  await Promise.allSettled([
    attempt.client.request({ method: "PUT", path: RESTART }),
    attempt.client.replace(Machine, machine, { subresource: "restart" }),
    client.request({ method: "PUT", path: RESTART }),
  ]);
  expect(requests.filter(({ method }) => method !== "GET").map(({ url }) => url)).toEqual([]);
  expect(attempt.stops).toHaveLength(2);
  expect(attempt.report("a", { is: "done" }).actions).toHaveLength(2);
});

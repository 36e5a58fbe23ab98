import { defineController, startOperator } from "kubewright";
import { ConfigMap, CoreEvent } from "kubewright/kinds";
import { onTestFinished } from "vitest";
import { FaultInjector } from "../../testing/fault-injector.js";
import { connect, recordingLogger } from "./cluster.js";

/** One controller in the endpoint's namespace, for what a sandbox cannot set: a clock, a selector, leader election. */
export async function operate(endpoint, kind, definition, { clock, ...options } = {}) {
  const [logger, reports, writes, requests] = [recordingLogger(), [], [], []];
  const injector = new FaultInjector({ onWrite: (write) => writes.push(write) });
  const direct = connect(endpoint, { clock });
  const send = injector.wrap((request, cancellation) => {
    requests.push(request);
    return direct.parts.connections.send(request, cancellation);
  });
  const operator = await startOperator({
    controllers: [defineController(kind, { reconcile: () => undefined, ...definition })],
    client: direct.derive({}, { send }),
    namespaces: [endpoint.namespace],
    logger,
    onRun: (report) => reports.push(report),
    ...options,
  });
  onTestFinished(() => operator.stop());
  return { operator, logger, reports, writes, requests, injector };
}

/** The Events of the client's namespace, as `Reason: message`. */
export async function eventsIn(client) {
  const { items } = await client.list(CoreEvent, { namespace: client.namespace });
  return items.map(({ reason, message }) => `${reason}: ${message}`);
}

/** The entries of each record in a namespace. */
export async function recordsIn(client, namespace = client.namespace) {
  const { items } = await client.list(ConfigMap, { namespace, labelSelector: "kubewright.dev/record" });
  return items.map(({ data }) => JSON.parse(data["record.json"]).entries);
}

/** Makes each record again, as a restore from a backup does. */
export async function restoreRecords(client, namespace = client.namespace) {
  const { items } = await client.list(ConfigMap, { namespace, labelSelector: "kubewright.dev/record" });
  for (const { metadata, data } of items) {
    await client.delete(ConfigMap, metadata);
    await client.create(ConfigMap, { metadata: { name: metadata.name, namespace, labels: metadata.labels }, data });
  }
}

export const merge = (client, kind, name, body) => client.patch(kind, { name }, { type: "merge", body });

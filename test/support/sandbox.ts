import { defineController, findCondition } from "kubewright";
import { withSandbox } from "kubewright/testing";
import { test } from "vitest";
import { Widget } from "./kinds.js";

/** A test with a sandbox of its own. */
export function sandboxTest(name, body, options) {
  test(name, () => withSandbox(body, { timeoutMs: 120_000, ...options }));
}

/** Starts a controller of Widgets. `runs` lists the name of each run's Widget. */
export async function runWidgets(sandbox, { reconcile = () => undefined, kind = Widget, ...options }) {
  const runs = [];
  const controller = defineController(kind, {
    ...options,
    reconcile: (object, ctx) => {
      runs.push(object.metadata.name);
      return reconcile(object, ctx);
    },
  });
  const stop = await sandbox.run(controller);
  const { client } = sandbox;
  return {
    runs,
    stop,
    controller,
    inspect: () => sandbox.operators.at(-1).operator.inspect(),
    create: (name = "a", spec) => client.create(kind, { metadata: { name }, spec }),
    edit: (spec, name = "a") => client.patch(kind, { name }, { type: "merge", body: { spec } }),
    get: (name = "a") => client.get(kind, { name }),
    ready: async (name = "a") => findCondition(await client.get(kind, { name }), "Ready"),
  };
}

export const podTemplate = (image = "app", spec = {}) => ({
  metadata: { labels: { app: "a" } },
  spec: { containers: [{ name: "app", image }], ...spec },
});
export const deploymentSpec = (image, replicas = 1) => ({
  replicas,
  selector: { matchLabels: { app: "a" } },
  template: podTemplate(image),
});
export const jobSpec = (image) => ({ backoffLimit: 0, template: podTemplate(image, { restartPolicy: "Never" }) });
export const summary = (writes) => writes.map(({ verb, resource, name }) => `${verb} ${resource} ${name}`);
export const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

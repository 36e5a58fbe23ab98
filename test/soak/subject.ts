// The controller under soak, and what it must make of its input.
import { defineController, findCondition } from "kubewright";
import { ConfigMap, Deployment, Secret, Service } from "kubewright/kinds";
import { Widget } from "../support/kinds.js";
import { deploymentSpec } from "../support/sandbox.js";

export const SETTINGS = { name: "settings" };

/** `outside` stands for another system. It holds each Widget's text, by uid. */
export const controllerOver = (outside) =>
  defineController(Widget, {
    owns: [ConfigMap, Deployment, Secret, Service],
    reads: [ConfigMap],
    readyCondition: "Ready",
    finalizer: "test.kubewright.dev/outside",
    async reconcile({ metadata, spec }, ctx) {
      outside.set(metadata.uid, spec.text);
      const settings = await ctx.get(ConfigMap, SETTINGS);
      const text = `${settings?.data.greeting ?? "none"} ${spec.text}`;
      for (const part of spec.names) {
        await ctx.apply(ConfigMap, { metadata: { name: `${metadata.name}-${part}` }, data: { text } });
      }
      await ctx.apply(Service, { spec: { ports: [{ name: "http", port: 8000 + spec.size }] } });
      if (spec.size % 2 === 0) await ctx.apply(Secret, { stringData: { text: spec.text } });
      if (spec.size > 2) ctx.readyWhen(await ctx.apply(Deployment, { spec: deploymentSpec(spec.text) }));
      await ctx.prune();
      ctx.status.set({ note: text });
      if (!settings) ctx.notReady("NoSettings", "there are no settings");
    },
    finalize: ({ metadata }) => void outside.delete(metadata.uid),
  });

/** The state that must follow from `widgets`, by name, and from `greeting`, which is undefined with no settings. */
export function modelledState({ widgets, greeting }) {
  const state = { cluster: {}, outside: {} };
  for (const [name, { uid, spec }] of widgets) {
    const text = `${greeting ?? "none"} ${spec.text}`;
    const child = (id, content) => Object.assign(state.cluster, { [id]: { owners: [uid], content } });
    state.outside[uid] = spec.text;
    state.cluster[`Widget ${name}`] = { uid, note: text, ready: greeting ? "True" : "False", isObserved: true };
    for (const part of spec.names) child(`ConfigMap ${name}-${part}`, { text });
    child(`Service ${name}`, [8000 + spec.size]);
    if (spec.size % 2 === 0) child(`Secret ${name}`, { text: btoa(spec.text) });
    if (spec.size > 2) child(`Deployment ${name}`, [spec.text]);
  }
  return state;
}

const CONTENT = new Map([
  [ConfigMap, ({ data }) => data],
  [Secret, ({ data }) => data],
  [Service, ({ spec }) => spec.ports.map(({ port }) => port)],
  [Deployment, ({ spec }) => spec.template.spec.containers.map(({ image }) => image)],
]);

export async function clusterState(client) {
  const state = {};
  const itemsOf = async (kind) => (await client.list(kind, { namespace: client.namespace })).items;
  for (const widget of await itemsOf(Widget)) {
    const { metadata, status } = widget;
    state[`Widget ${metadata.name}`] = {
      uid: metadata.uid,
      note: status?.note,
      ready: findCondition(widget, "Ready")?.status,
      isObserved: status?.observedGeneration === metadata.generation,
    };
  }
  for (const [kind, contentOf] of CONTENT) {
    for (const child of await itemsOf(kind)) {
      const { name, ownerReferences } = child.metadata;
      if ([SETTINGS.name, "kube-root-ca.crt"].includes(name)) continue;
      state[`${kind.kind} ${name}`] = { owners: ownerReferences?.map(({ uid }) => uid), content: contentOf(child) };
    }
  }
  return state;
}

import { expect } from "vitest";
import { deploymentSpec, runWidgets } from "./sandbox.js";

const a = { name: "a" };
export const CONTAINER = "/spec/template/spec/containers/0";
export const containerOf = ({ spec }) => spec.template.spec.containers[0];

export function deployment(container, spec, pod) {
  const base = deploymentSpec("app", 0);
  Object.assign(base.template.spec.containers[0], container);
  Object.assign(base.template.spec, pod);
  return { spec: { ...base, ...spec } };
}

/** A Widget that applies the body that its spec holds. */
export async function applying(sandbox, kind, first, options) {
  const widgets = await runWidgets(sandbox, {
    owns: [kind],
    readyCondition: "Ready",
    reconcile: async ({ spec }, ctx) => void (await ctx.apply(kind, JSON.parse(spec.text), options)),
  });
  await widgets.create("a", { text: JSON.stringify(first) });
  await expect.poll(widgets.ready).toBeDefined();
  const child = () => sandbox.client.get(kind, a);
  const settled = async () => {
    await sandbox.settle();
    expect(await widgets.ready()).toMatchObject({ status: "True" });
    return child();
  };
  return {
    ...widgets,
    child,
    settled,
    want: (body) => widgets.edit({ text: JSON.stringify(body) }),
    tamper: (...body) => sandbox.client.patch(kind, a, { type: "json", body }),
  };
}

export const put = (path, value) => ({ op: "add", path, value });
export const replace = (path, value) => ({ op: "replace", path, value });

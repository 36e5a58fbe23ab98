import { ConfigMap, DaemonSet, Deployment, StatefulSet } from "kubewright/kinds";
import { configHash, reloadWorkload } from "kubewright/workloads";
import { expect } from "vitest";
import { reloaderFor } from "../../examples/reloader/src/reloader.js";
import { kubectl } from "../support/cluster.js";
import { deploymentSpec, sandboxTest } from "../support/sandbox.js";

const a = { name: "a" };
const annotations = { "configmap.reloader.stakater.com/reload": "a" };
const backoff = { steps: 20, durationMs: 5 };
const setConfig = ({ client }, value) => client.apply(ConfigMap, { metadata: a, data: { value } });
const variableFor = (source) => ({ name: "STAKATER_A_CONFIGMAP", value: configHash(source) });

/** The pod template, once the operator is idle and the kind's controller has made a revision of it. */
async function settledTemplate(sandbox, kind) {
  await sandbox.settle();
  const get = () => sandbox.client.get(kind, a);
  await expect.poll(get).toSatisfy(({ metadata, status }) => status.observedGeneration === metadata.generation);
  return (await get()).spec.template;
}

async function undo({ namespace }, kind) {
  const { code, stderr } = await kubectl(["rollout", "undo", `${kind.plural}/a`, "--namespace", namespace]);
  expect(code, stderr).toBe(0);
}

for (const kind of [Deployment, StatefulSet, DaemonSet]) {
  sandboxTest(`an undo of a ${kind.kind} stays undone, and the next change reloads`, async (sandbox) => {
    const { selector, template } = deploymentSpec();
    await setConfig(sandbox, "1");
    await sandbox.client.create(kind, { metadata: { ...a, annotations }, spec: { selector, template } });
    const stop = await sandbox.run(reloaderFor(kind));
    const first = await settledTemplate(sandbox, kind);
    await setConfig(sandbox, "2");
    expect(await settledTemplate(sandbox, kind)).not.toEqual(first);

    await undo(sandbox, kind);
    expect(await settledTemplate(sandbox, kind)).toEqual(first);

    await stop();
    const third = await setConfig(sandbox, "3");
    await sandbox.run(reloaderFor(kind));
    expect((await settledTemplate(sandbox, kind)).spec.containers[0].env).toEqual([variableFor(third)]);
  });
}

for (const strategy of ["env-vars", "annotations"]) {
  sandboxTest(`${strategy}: after an undo, a repeat reloads nothing, and the earlier data does`, async (sandbox) => {
    const reload = async (value) =>
      reloadWorkload(sandbox.client, Deployment, a, { source: await setConfig(sandbox, value), strategy, backoff });
    await sandbox.client.create(Deployment, { metadata: a, spec: deploymentSpec() });
    for (const value of ["1", "2"]) {
      await reload(value);
      await settledTemplate(sandbox, Deployment);
    }
    await undo(sandbox, Deployment);
    expect(await reload("2")).toBe(false);
    expect(await reload("1")).toBe(true);
  });
}

sandboxTest("a Deployment with only the annotation is not restarted, and its undo stays undone", async (sandbox) => {
  const stamp = async (value) => {
    const source = await setConfig(sandbox, value);
    const record = { "kubewright.dev/config-hashes": JSON.stringify({ "configmap/a": configHash(source) }) };
    const spec = deploymentSpec();
    spec.template.spec.containers[0].env = [variableFor(source)];
    await sandbox.client.apply(Deployment, { metadata: { ...a, annotations: { ...annotations, ...record } }, spec });
    return settledTemplate(sandbox, Deployment);
  };
  const first = await stamp("1");
  const second = await stamp("2");
  const stop = await sandbox.run(reloaderFor(Deployment));
  expect(await settledTemplate(sandbox, Deployment)).toEqual(second);

  await stop();
  await undo(sandbox, Deployment);
  await sandbox.run(reloaderFor(Deployment));
  expect(await settledTemplate(sandbox, Deployment)).toEqual(first);
});

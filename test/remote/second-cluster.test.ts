import { ConfigMap, Namespace, Secret } from "kubewright/kinds";
import { startTestCluster } from "kubewright/testing";
import { afterAll, beforeAll, expect } from "vitest";
import { kubeconfigFor } from "../../tooling/control-plane/endpoint.js";
import { grantAccess } from "../../tooling/control-plane/service-account.js";
import { toyKind } from "../support/bundles.js";
import { connect, relayTo } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { merge } from "../support/operators.js";
import { runWidgets, sandboxTest } from "../support/sandbox.js";

const a = { name: "a" };
const options = { timeoutMs: 60_000 };
let [second, third] = [];

beforeAll(async () => {
  [second, third] = await Promise.all([startTestCluster(), startTestCluster()]);
  await Promise.all([second, third].map(({ controlPlane }) => controlPlane.processes.kill("kube-controller-manager")));
});
afterAll(() => Promise.all([second.stop(), third.stop()]));

/** The sandbox's namespace in that cluster, through a relay. */
async function placeIn({ namespace }, cluster) {
  const endpoint = { ...cluster.handle.endpoint, namespace };
  const client = connect(endpoint);
  await client.create(Namespace, { metadata: { name: namespace } });
  const relay = await relayTo(endpoint.server);
  const names = async () => (await client.list(ConfigMap, { namespace })).items.map(({ metadata }) => metadata.name);
  return { client, relay, names, endpoint: { ...endpoint, server: relay.server } };
}

/** Each Widget's text names its Secret, and then the ConfigMaps that it has there. */
async function mirrors(sandbox, more) {
  const widgets = await runWidgets(sandbox, {
    remote: { owns: [ConfigMap] },
    readyCondition: "Ready",
    async reconcile({ spec }, ctx) {
      const [secret, ...names] = spec.text.split(" ");
      const far = await ctx.cluster({ secret });
      for (const name of names) await far.apply(ConfigMap, { metadata: { name }, data: { a: "1" } });
      await ctx.prune();
    },
    ...more,
  });
  return {
    ...widgets,
    point: (name, { endpoint }) =>
      sandbox.client.apply(Secret, { metadata: { name }, stringData: { value: kubeconfigFor(endpoint) } }),
    until: (reason, name = "a") =>
      sandbox.waitFor(async () => {
        const [ready, { metadata }] = [await widgets.ready(name), await widgets.get(name)];
        return ready?.reason === reason && ready.observedGeneration === metadata.generation && ready;
      }),
    gone: () => sandbox.waitFor(async () => !(await widgets.get())),
    connections: () => widgets.inspect().controllers[0].connections.length,
  };
}

async function started(sandbox, text = "edge x y") {
  const [far, widgets] = [await placeIn(sandbox, second), await mirrors(sandbox)];
  await widgets.point("edge", far);
  await widgets.create("a", { text });
  await widgets.until("Reconciled");
  return { far, widgets };
}

const saved = async ({ client, recordsNamespace: namespace }) =>
  (await client.list(Secret, { namespace })).items.length;

sandboxTest(
  "children there are made, repaired on the event, pruned and finalized",
  async (sandbox) => {
    const { far, widgets } = await started(sandbox);
    const x = await far.client.get(ConfigMap, { name: "x" });
    expect(x.metadata.ownerReferences).toBeUndefined();
    const { labels, annotations } = x.metadata;
    await far.client.create(ConfigMap, { metadata: { name: "copy", labels, annotations } });
    await merge(far.client, ConfigMap, "x", { data: { a: "2" } });
    await sandbox.waitFor(async () => (await far.client.get(ConfigMap, { name: "x" })).data.a === "1");
    await widgets.create("b", { text: "edge b" });
    await widgets.until("Reconciled", "b");
    expect(widgets.connections()).toBe(1);

    await widgets.edit({ text: "edge x" });
    await widgets.until("Reconciled");
    expect(await far.names()).toEqual(["b", "copy", "x"]);

    await widgets.stop();
    const { resourceVersion } = await far.client.list(ConfigMap);
    sandbox.writes.length = 0;
    const next = await mirrors(sandbox);
    await sandbox.settle();
    expect(sandbox.writes).toEqual([]);
    expect(
      (await far.client.list(ConfigMap)).items.every((it) => +it.metadata.resourceVersion <= +resourceVersion),
    ).toBe(true);

    await sandbox.deleteAll(Widget);
    await sandbox.waitFor(() => next.connections() === 0);
    expect([await far.names(), await saved(sandbox)]).toEqual([["copy"], 0]);
  },
  options,
);

sandboxTest(
  "a cluster that is cut off, silent or restarted makes its resources not ready, until it is back",
  async (sandbox) => {
    const { far, widgets } = await started(sandbox);
    const { operator } = sandbox.operators[0];
    far.relay.refusing = true;
    far.relay.cut();
    const { message } = await widgets.until("ClusterUnreachable");
    expect(`${message} ${sandbox.logs.join()}`).not.toContain("127.0.0.1");
    expect(operator.problems()).toEqual([]);
    await widgets.edit({ text: "edge x" });
    await widgets.until("ClusterUnreachable");
    expect(await far.names()).toEqual(["x", "y"]);
    far.relay.refusing = false;
    await widgets.until("Reconciled");
    expect(await far.names()).toEqual(["x"]);

    far.relay.refusing = true;
    far.relay.silence();
    await widgets.edit({ text: "edge x z" });
    await widgets.until("ClusterUnreachable");
    far.relay.refusing = false;
    await widgets.until("Reconciled");

    await second.controlPlane.processes.kill("kube-apiserver");
    await widgets.until("ClusterUnreachable");
    await sandbox.client.delete(Widget, a);
    expect((await widgets.until("ClusterUnreachable")).message).toContain("kubewright.dev/abandon=true");
    await second.controlPlane.startApiServer();
    await widgets.gone();
    expect(await far.names()).toEqual([]);
  },
  options,
);

sandboxTest(
  "rotated credentials are followed, and the last ones delete the children when the Secret goes too",
  async (sandbox) => {
    const far = await placeIn(sandbox, second);
    const rules = [
      { apiGroups: [""], resources: ["configmaps"], verbs: ["get", "list", "watch", "create", "patch", "delete"] },
    ];
    const accountCalled = (name) =>
      grantAccess(
        far.client,
        { name, namespace: sandbox.namespace },
        { watched: rules, cluster: [], own: [], fallback: [] },
        [sandbox.namespace],
      );
    const [old, next] = [await accountCalled("old"), await accountCalled("next")];
    const widgets = await mirrors(sandbox);
    await widgets.point("edge", { endpoint: { ...far.endpoint, token: old.token } });
    await widgets.create("a", { text: "edge x" });
    await widgets.until("Reconciled");
    await widgets.point("edge", { endpoint: { ...far.endpoint, token: "expired" } });
    expect((await widgets.until("ClusterUnreachable")).message).toContain("it refuses the credentials");
    await widgets.point("edge", { endpoint: { ...far.endpoint, token: next.token } });
    await widgets.until("Reconciled");
    await old.revoke();
    expect(widgets.connections()).toBe(1);

    await widgets.stop();
    await sandbox.client.delete(Secret, { name: "edge" });
    await sandbox.client.delete(Widget, a);
    await (await mirrors(sandbox)).gone();
    expect([await far.names(), await saved(sandbox)]).toEqual([[], 0]);
  },
  options,
);

sandboxTest(
  "a Secret that is pointed at a third cluster is refused until a person abandons the old",
  async (sandbox) => {
    const { far, widgets } = await started(sandbox);
    const other = await placeIn(sandbox, third);
    await widgets.point("edge", other);
    const { message } = await widgets.until("ClusterChanged");
    expect([await far.names(), await other.names()]).toEqual([["x", "y"], []]);
    const [, token] = /kubewright.dev\/forget=(\w+)/.exec(message);
    await merge(sandbox.client, Widget, "a", { metadata: { annotations: { "kubewright.dev/forget": token } } });
    await widgets.until("Reconciled");
    expect([await far.names(), await other.names()]).toEqual([
      ["x", "y"],
      ["x", "y"],
    ]);

    await widgets.point("edge", far);
    await widgets.until("ClusterChanged");
    await sandbox.client.delete(Widget, a);
    await widgets.gone();
    expect([await far.names(), await other.names()]).toEqual([["x", "y"], []]);
  },
  options,
);

sandboxTest(
  "children follow the spec to another Secret's cluster, and stay if that is the same one",
  async (sandbox) => {
    const { far, widgets } = await started(sandbox);
    const other = await placeIn(sandbox, third);
    const { uid } = (await far.client.get(ConfigMap, { name: "x" })).metadata;
    await widgets.point("direct", { endpoint: second.handle.endpoint });
    await widgets.edit({ text: "direct x y" });
    await widgets.until("Reconciled");
    expect((await far.client.get(ConfigMap, { name: "x" })).metadata.uid).toBe(uid);

    await widgets.point("other", other);
    await sandbox.client.delete(Secret, { name: "direct" });
    await widgets.edit({ text: "other x" });
    await widgets.until("Reconciled");
    await sandbox.settle();
    expect([await far.names(), await other.names(), await saved(sandbox), widgets.connections()]).toEqual([
      [],
      ["x"],
      1,
      1,
    ]);
  },
  options,
);

sandboxTest(
  "reads and bundles work there, and a change starts a run",
  async (sandbox) => {
    const far = await placeIn(sandbox, second);
    const toy = toyKind(sandbox);
    const widgets = await mirrors(sandbox, {
      remote: { reads: [Secret, ConfigMap], dynamicKinds: { groups: "*" } },
      async reconcile(_, ctx) {
        const edge = await ctx.cluster({ secret: "edge" });
        const { data } = await edge.require(Secret, "size");
        const listed = await edge.list(ConfigMap, { labelSelector: "pick" });
        const spec = { size: atob(data.size), listed: listed.length };
        ctx.readyWhen(...(await edge.applyAll([toy.instance("toy", undefined, spec), toy.crd])));
      },
    });
    await widgets.point("edge", far);
    await widgets.create();
    await widgets.until("DependencyMissing");
    await far.client.create(Secret, { metadata: { name: "size" }, stringData: { size: "3" } });
    await widgets.until("Reconciled");
    await far.client.create(ConfigMap, { metadata: { name: "c", labels: { pick: "me" } } });
    await expect
      .poll(async () => (await far.client.get(toy.Kind, { name: "toy" })).spec)
      .toEqual({ size: "3", listed: 1 });
  },
  options,
);

sandboxTest(
  "a forbidden field stops the resource, and nothing is connected",
  async (sandbox) => {
    const far = await placeIn(sandbox, second);
    const file = JSON.parse(kubeconfigFor(far.endpoint));
    file.users[0].user.exec = { command: "false" };
    await sandbox.client.create(Secret, { metadata: { name: "edge" }, stringData: { value: JSON.stringify(file) } });
    const widgets = await mirrors(sandbox);
    await widgets.create("a", { text: "edge x" });
    expect((await widgets.until("KubeconfigRefused")).message).toContain("users[0].user.exec is not allowed");
    expect(far.relay.connections).toBe(0);
  },
  options,
);

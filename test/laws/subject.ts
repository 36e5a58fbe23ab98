// The controller that the laws are tested on, and the changes that its resource's author makes.
// A feature joins the laws by adding its calls here, and a move that exercises them.
import { randomUUID } from "node:crypto";
import fc from "fast-check";
import { defineController } from "kubewright";
import { ClusterRole, ConfigMap, Job, Namespace, Secret, ServiceAccount, StatefulSet } from "kubewright/kinds";
import { REMOTE } from "../../testing/fault-injector.js";
import { grant } from "../support/bundles.js";
import { Widget } from "../support/kinds.js";
import { merge } from "../support/operators.js";
import { deploymentSpec, jobSpec } from "../support/sandbox.js";
import { Entry, Store } from "./outside.js";

export const a = { name: "a" };
/** Each run needs this ConfigMap first, so deleting it makes runs return early. */
export const GATE = { name: "gate" };

export const EDGE = { secret: "edge" };
export const edgeOf = (sandbox) => sandbox.clientFor(REMOTE);

export const farFrom = (namespace) => `${namespace}-far`;

/** For the bundles of the laws. The account `tenant` may make ServiceAccounts in both namespaces. */
export async function prepareForBundles(sandbox) {
  const verbs = ["get", "list", "create", "patch", "delete"];
  await grant(sandbox, [{ apiGroups: [""], resources: ["serviceaccounts"], verbs }]);
  await sandbox.client.create(Namespace, { metadata: { name: farFrom(sandbox.namespace) } });
}

export const BUNDLED_KINDS = { groups: ["", "rbac.authorization.k8s.io"] };
export const roleWith = (metadata) => ({ apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata });
export const accountWith = (metadata) => ({ apiVersion: "v1", kind: "ServiceAccount", metadata });

/** Each part has a cluster-scoped child, one that a tenant's account applies, and declared ones in another namespace and cluster. */
async function applyListed(ctx, home, { parts, image }) {
  const labels = { home, image: `${image}` };
  const far = (name) => ({ name, namespace: farFrom(home), labels });
  const edge = await ctx.cluster(EDGE);
  await Promise.all([
    ...parts.map((part) => edge.apply(ConfigMap, { metadata: { name: `remote-${part}`, labels } })),
    ctx.applyAll(
      parts.map((part) => roleWith({ name: `${home}-${part}`, labels })),
      { asOperator: true },
    ),
    ctx.applyAll(parts.map(far).map(accountWith), { serviceAccount: "tenant" }),
    ...parts.map((part) => ctx.apply(ConfigMap, { metadata: far(part) })),
  ]);
}

const FIRST_WISH = { disk: 1, image: 1, migration: 1, bundleKb: 1, parts: ["x"], onceAll: true, isOff: false };

function statefulSet({ disk, image }) {
  const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: `${disk}Gi` } } };
  return {
    spec: {
      ...deploymentSpec(`app:${image}`),
      podManagementPolicy: "Parallel",
      persistentVolumeClaimRetentionPolicy: { whenScaled: "Delete" },
      volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claim }],
    },
  };
}

/** `outside` holds the names of the resources for which something exists that only `finalize` removes. */
export function subject(outside, system) {
  return defineController(Widget, {
    owns: [StatefulSet, Job, Secret, { of: ConfigMap, anyNamespace: true }],
    dynamicKinds: BUNDLED_KINDS,
    remote: { owns: [ConfigMap] },
    externals: [Store, Entry],
    setup: () => ({ system }),
    readyCondition: "Ready",
    finalizer: "example.com/outside",
    takesOver: { fieldManagers: ["old-updater", "old-applier"] },
    filter: ({ spec }) => !JSON.parse(spec.text).isOff,
    async reconcile({ metadata, spec }, ctx) {
      const wish = JSON.parse(spec.text);
      await ctx.require(ConfigMap, GATE.name);
      outside.add(metadata.name);
      await ctx.apply(StatefulSet, statefulSet(wish), { recreate: "orphan", once: ["spec.replicas"] });
      const { template, ...job } = jobSpec(`migrate:${wish.migration}`);
      const migration = { ...job, template: { spec: template.spec }, ttlSecondsAfterFinished: 0 };
      await ctx.apply(Job, { spec: migration }, { recreate: true });
      await ctx.apply(
        Secret,
        { stringData: { password: randomUUID() } },
        {
          once: [wish.onceAll ? "stringData" : "stringData.password"],
        },
      );
      for (const part of wish.parts) {
        const data = { image: `${wish.image}`, bundle: "x".repeat(wish.bundleKb * 1024) };
        await ctx.apply(ConfigMap, { metadata: { name: part, labels: { part } }, data });
      }
      await applyListed(ctx, metadata.namespace, wish);
      await ctx.ensure(Store, { name: "store", size: wish.disk });
      for (const part of wish.parts) await ctx.ensure(Entry, { name: `${part}${wish.migration}`, size: wish.image });
      await ctx.prune();
    },
    finalize: ({ metadata }) => void outside.delete(metadata.name),
  });
}

export async function createResource(sandbox) {
  const { client } = sandbox;
  await Promise.all([prepareForBundles(sandbox), sandbox.secondCluster(EDGE)]);
  await client.create(ConfigMap, { metadata: GATE });
  await client.create(Widget, { metadata: a, spec: { text: JSON.stringify(FIRST_WISH) } });
}

/** What `applyListed` has made, and copies of it. */
export async function listedChildren(sandbox) {
  const { client, namespace } = sandbox;
  const lists = [ClusterRole, ServiceAccount, ConfigMap].map((kind) =>
    client.list(kind, { labelSelector: { home: namespace } }),
  );
  lists.push((await edgeOf(sandbox)).list(ConfigMap, { labelSelector: { home: namespace } }));
  return (await Promise.all(lists)).flatMap(({ items }) => items);
}

export const editing =
  (edit) =>
  async ({ client }) => {
    const wish = JSON.parse((await client.get(Widget, a)).spec.text);
    await merge(client, Widget, "a", { spec: { text: JSON.stringify({ ...wish, ...edit(wish) }) } });
  };

export const SPEC_MOVES = {
  "grow the disk": editing(({ disk }) => ({ disk: disk + 1 })),
  "change the image": editing(({ image }) => ({ image: image + 1 })),
  "change the migration": editing(({ migration }) => ({ migration: migration + 1 })),
  "toggle a part": editing(({ parts }) => ({ parts: parts.length > 1 ? ["x"] : ["x", "y"] })),
  "narrow or widen once": editing(({ onceAll }) => ({ onceAll: !onceAll })),
};

/** Cases drawn by a seed. A seed fixes the moves but not their timing. */
export function casesOf(arbitrary, count) {
  const seed = Number(process.env.KUBEWRIGHT_LAW_SEED ?? 1);
  return fc.sample(arbitrary, { seed, numRuns: Number(process.env.KUBEWRIGHT_LAW_CASES ?? count) });
}

/** Every one of these names once, in a random order. */
export function inAnyOrder(names) {
  return fc.shuffledSubarray(names, { minLength: names.length });
}

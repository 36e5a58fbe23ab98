// The steps from which law 6 draws its controllers. A feature joins the law by adding its calls here.
// Each gets the run's `ctx`, the names of its case, and a small number. What it returns is compared too.
import { ConfigMap, Deployment, Secret } from "kubewright/kinds";
import { Flat, Widget } from "../support/kinds.js";
import { deploymentSpec } from "../support/sandbox.js";
import { Entry, Store } from "./outside.js";
import { accountWith, EDGE, farFrom, roleWith } from "./subject.js";

export const KINDS = [ConfigMap, Secret, Deployment, Flat];

function twoContainers(image, more) {
  const spec = { ...deploymentSpec(image, 0), ...more };
  spec.template.spec.containers.push({ name: "side", image: "side" });
  return spec;
}

const applyMap =
  (name, dataOf) =>
  (ctx, { meta }, n) =>
    ctx.apply(ConfigMap, { metadata: meta(name), data: dataOf(n) });

const patch =
  (kind, name, type, bodyOf, options) =>
  (ctx, { ref }, n) =>
    ctx.client.patch(kind, ref(name), { type, body: bodyOf(n), ...options });

const edit = (n) => (map) => {
  map.data = { ...map.data, edited: `${n}` };
};

const bundle = (objectsOf, rights) => async (ctx, names, n) => {
  const marked = (metadata) => ({ ...metadata, labels: { ...metadata.labels, marked: `${n}`, home: names.namespace } });
  const applied = await ctx.applyAll(objectsOf(names, marked, n), rights);
  return applied.map(({ kind, metadata }) => [kind, metadata.name, metadata.labels.marked]);
};

/** An earlier run has made each of these too, in a case that has any. */
export const BUNDLE_MOVES = {
  "apply a bundle as the operator": bundle(
    ({ name, namespace, meta }, marked, n) => [
      roleWith(marked({ name: `${name}-${namespace}${n === 2 ? "-other" : ""}` })),
      ...(n === 1 ? [{ apiVersion: "v1", kind: "ConfigMap", metadata: marked(meta("foreign")) }] : []),
    ],
    { asOperator: true },
  ),
  "apply a bundle as an account": bundle(
    ({ meta }, marked, n) => [accountWith(marked(meta(n === 2 ? "other-account" : "account")))],
    { serviceAccount: "tenant" },
  ),
  "apply a child in another namespace": (ctx, { meta, namespace }, n) =>
    ctx.apply(ConfigMap, { metadata: { ...meta("far"), namespace: farFrom(namespace) }, data: { [`key${n}`]: "1" } }),
};

/** The same holds for these. Their names tell their objects from those of the first cluster. */
export const REMOTE_MOVES = {
  "apply a remote child": async (ctx, { meta }, n) =>
    (await ctx.cluster(EDGE)).apply(ConfigMap, {
      metadata: meta(n === 2 ? "remote-2" : "remote"),
      data: { [`key${n}`]: "1" },
    }),
  "read or delete a remote child": async (ctx, { ref }, n) =>
    (await ctx.cluster(EDGE))[n ? "delete" : "get"](ConfigMap, ref("remote")),
};

export const MOVES = {
  ...BUNDLE_MOVES,
  ...REMOTE_MOVES,
  "apply a child": applyMap("child", (n) => ({ a: `${n}`, b: "1" })),
  "apply a child with other keys": applyMap("child", (n) => ({ [`key${n}`]: "1" })),
  "apply a new child": applyMap("new", (n) => ({ [`key${n}`]: "1", a: "1" })),
  "apply a Secret": (ctx, { meta }, n) =>
    ctx.apply(Secret, { metadata: meta("secret"), stringData: { [`k${n}`]: "v" } }),
  "apply a Deployment": (ctx, { meta }, n) =>
    ctx.apply(Deployment, { metadata: meta("web"), spec: twoContainers(`app:${n}`) }),
  "apply what needs a repair": (ctx, { meta }) =>
    ctx.apply(Deployment, { metadata: meta("web"), spec: twoContainers("app:0", { strategy: { type: "Recreate" } }) }),
  "apply a custom kind, at times invalid": (ctx, { meta }, n) =>
    ctx.apply(Flat, { metadata: meta("flat"), spec: { size: n === 2 ? "big" : n } }),
  "adopt an object": (ctx, { meta }, n) =>
    ctx.apply(ConfigMap, { metadata: meta("foreign"), data: { ours: `${n}` } }, { adopt: n > 0 }),
  "apply beside another writer": (ctx, { meta }, n) =>
    ctx.client.apply(ConfigMap, { metadata: meta("shared"), data: { [`key${n}`]: "1" } }, { force: true }),
  "ensure a precious thing, at times under another key": async (ctx, { name }, n) =>
    (await ctx.ensure(Store, { name: `${name}-store${n === 2 ? "-moved" : ""}`, size: n })).size,
  "ensure a disposable thing": async (ctx, { name }, n) =>
    (await ctx.ensure(Entry, { name: `${name}-entry${n}`, size: 1 })).size,
  "ensure what may be another's": async (ctx, { name }, n) =>
    (await ctx.ensure(Store, { name: `${name}-theirs`, size: n }, { as: "theirs", adopt: n > 0 })).size,
  "generate a value": (ctx, { ref }, n) => ctx.generateSecret(ref("secret").name, `k${n}`, () => "generated"),
  prune: async (ctx) => void (await ctx.prune()),
  create: (ctx, { meta }, n) => ctx.create(ConfigMap, { metadata: meta(n ? "made" : "foreign"), data: { a: `${n}` } }),
  "create as a dry run": (ctx, { meta }) => ctx.client.create(ConfigMap, { metadata: meta("made") }, { dryRun: true }),
  update: (ctx, { ref }, n) => ctx.update(ConfigMap, ref(["foreign", "made", "child"][n]), edit(n)),
  delete: (ctx, { ref }, n) => ctx.delete(ConfigMap, ref(["foreign", "made", "child"][n])),
  "write on the version from before a patch": async (ctx, { ref }, n) => {
    const read = await ctx.client.get(ConfigMap, ref("shared"));
    await ctx.client.patch(ConfigMap, ref("shared"), { type: "merge", body: { data: { between: "1" } } });
    const { resourceVersion } = read.metadata;
    if (n === 0) return ctx.client.replace(ConfigMap, read);
    if (n === 1) {
      return void (await ctx.client.delete(ConfigMap, ref("shared"), { preconditions: { resourceVersion } }));
    }
    const body = { metadata: { resourceVersion }, data: { guarded: "1" } };
    return ctx.client.patch(ConfigMap, ref("shared"), { type: "merge", body });
  },
  "delete by label": (ctx, { namespace, labels }) =>
    ctx.client.deleteAll(ConfigMap, { namespace, labelSelector: { matchLabels: { ...labels, marked: "yes" } } }),
  "merge patch": patch(ConfigMap, "child", "merge", (n) => ({ data: { a: n ? "patched" : null, c: "1" } })),
  "merge patch of a new child": patch(ConfigMap, "new", "merge", (n) => ({ data: { patched: `${n}` } })),
  "JSON patch with a test": patch(ConfigMap, "child", "json", (n) => [
    { op: "test", path: "/data/a", value: n === 2 ? null : `${n}` },
    { op: "replace", path: "/data/tested", value: "1" },
  ]),
  "JSON patch that moves": patch(ConfigMap, "foreign", "json", (n) => [
    { op: n ? "move" : "copy", from: "/data/theirs", path: "/data/moved" },
  ]),
  "strategic patch of labels": patch(ConfigMap, "foreign", "strategic", (n) => ({
    metadata: { labels: { marked: n ? "yes" : null } },
  })),
  "strategic patch of a container": patch(Deployment, "web", "strategic", (n) => ({
    spec: { template: { spec: { containers: [{ name: "side", image: `side:${n}` }] } } },
  })),
  "strategic patch of a custom kind": patch(Flat, "flat", "strategic", (size) => ({ spec: { size } })),
  scale: (ctx, { ref }, n) => ctx.client.scale(Deployment, ref("web"), n),
  "read the scale": async (ctx, { ref }) =>
    (await ctx.client.get(Deployment, ref("web"), { subresource: "scale" }))?.spec.replicas || 0,
  "read the cache": (ctx, { ref }, n) => ctx.get(ConfigMap, ref(["foreign", "made", "child"][n])),
  "set the status": (ctx, _, n) => ctx.status.set({ note: `${n}` }),
  "patch the status": async (ctx, { namespace, name }, n) => {
    const body = { spec: { size: 9 }, status: { other: `${n}` } };
    return (await ctx.client.patch(Widget, { namespace, name }, { type: "merge", subresource: "status", body })).spec;
  },
};

/** No simulation can tell of these, so they are not drawn. */
export const UNTOLD_MOVES = {
  "delete what a finalizer holds, and look for it": async (ctx, { ref, meta, namespace, labels }, n) => {
    const hold = (finalizers) => ({ type: "merge", body: { metadata: { finalizers } } });
    await ctx.client.patch(ConfigMap, ref("foreign"), hold(["example.com/held"]));
    await ctx.client.delete(ConfigMap, ref("foreign"));
    const looks = [
      () => ctx.client.get(ConfigMap, ref("foreign")),
      () => ctx.get(ConfigMap, ref("foreign")),
      async () => (await ctx.list(ConfigMap, { namespace, labelSelector: labels })).length,
      () => ctx.client.create(ConfigMap, { metadata: meta("foreign") }),
    ];
    return looks[n]().finally(() => ctx.client.patch(ConfigMap, ref("foreign"), hold(null)).catch(() => undefined));
  },
};

/** What an earlier run has made, before each case. */
export const EARLIER_RUN = [
  "apply a child",
  "apply a Secret",
  "apply a Deployment",
  "apply a custom kind, at times invalid",
  "ensure a precious thing, at times under another key",
  "ensure a disposable thing",
];

// Law 6: `preview` and `reconcileOnce` report the writes that a real run makes, or say that they cannot tell.
import fc from "fast-check";
import { defineController } from "kubewright";
import { ClusterRole, ConfigMap, ServiceAccount } from "kubewright/kinds";
import { reconcileOnce, withSandbox } from "kubewright/testing";
import { expect, test } from "vitest";
import { changeOf } from "../../cli/preview/changes.js";
import { ControllerPreview } from "../../cli/preview/controller-preview.js";
import { RemoteSnapshots } from "../../cli/preview/remote-snapshots.js";
import { findApiError } from "../../runtime/core/errors.js";
import { forceDryRun } from "../../tooling/simulation/force-dry-run.js";
import { SecretValues } from "../../tooling/simulation/secret-values.js";
import { Snapshot } from "../../tooling/simulation/snapshot.js";
import { Widget } from "../support/kinds.js";
import { merge } from "../support/operators.js";
import { BUNDLE_MOVES, EARLIER_RUN, KINDS, MOVES, REMOTE_MOVES, UNTOLD_MOVES } from "./one-truth.moves.js";
import { Entry, Store, System } from "./outside.js";
import { BUNDLED_KINDS, casesOf, EDGE, edgeOf, farFrom, prepareForBundles } from "./subject.js";

const CRDS = ["test/fixtures/kinds/crds.yaml"];
const REVISION = "deployment.kubernetes.io/revision";
const idOf = ({ kind, name, metadata }) => `${kind} ${name ?? metadata.name}`;

/** Each case has a resource of its own, and objects that are named and labelled for it. */
function namesOf({ name, namespace }) {
  const ref = (part) => ({ name: `${name}-${part}`, namespace });
  const labels = { case: name };
  return { name, namespace, labels, ref, meta: (part) => ({ ...ref(part), labels }) };
}

const hasBundles = ({ moves }) => moves.some(([move]) => BUNDLE_MOVES[move]);
const hasRemote = ({ moves }) => moves.some(([move]) => REMOTE_MOVES[move]);
const isRemote = ({ metadata }) => metadata.name.includes("-remote");

async function objectsOf(client, { namespace, name }, script, edge) {
  const lists = KINDS.map((kind) => client.list(kind, { namespace }));
  if (hasRemote(script)) lists.push(edge.list(ConfigMap, { namespace }));
  if (hasBundles(script)) {
    lists.push(
      client.list(ServiceAccount, { namespace }),
      client.list(ConfigMap, { namespace: farFrom(namespace) }),
      client.list(ClusterRole, { labelSelector: { home: namespace } }),
    );
  }
  const objects = (await Promise.all(lists))
    .flatMap(({ items }) => items)
    .filter(({ metadata }) => metadata.name.startsWith(`${name}-`));
  // The Deployment's own controller writes this.
  for (const { metadata } of objects) delete metadata.annotations?.[REVISION];
  return objects;
}

/** Without the defaults of built-in kinds, which `reconcileOnce` leaves out. */
function gistOf(value) {
  if (!value?.metadata) return value;
  const { metadata, data, spec } = value;
  const content = spec?.template
    ? [spec.replicas, spec.strategy?.type === "Recreate", spec.template.spec.containers.map((it) => it.image)]
    : spec;
  return { id: idOf(value), marked: metadata.labels?.marked, owners: metadata.ownerReferences?.length, data, content };
}

/** The server refuses an apply of the wrong type with a 500, where `reconcileOnce` names the field in a 422. */
function refusalOf(error) {
  return `${error.name} ${/failed to create typed patch/.test(error.message) ? 422 : findApiError(error)?.code}`;
}

/** A run takes its resource's script out of `scripts`, if there is one, and fills in what it saw. */
function controllerFor(
  scripts,
  system,
  listsChildren = scripts.some(hasBundles),
  reachesOut = scripts.some(hasRemote),
) {
  return defineController(Widget, {
    remote: reachesOut ? { owns: [ConfigMap] } : undefined,
    owns: KINDS.map((of) => (listsChildren && of === ConfigMap ? { of, anyNamespace: true } : of)),
    dynamicKinds: listsChildren ? BUNDLED_KINDS : undefined,
    writes: [ConfigMap],
    rbac: [
      { apiGroups: [""], resources: ["configmaps"], verbs: ["deletecollection"] },
      { apiGroups: ["apps"], resources: ["deployments/scale"], verbs: ["get", "patch"] },
    ],
    finalizer: "example.com/one-truth",
    finalize: () => undefined,
    externals: [Store, Entry],
    setup: () => ({ system }),
    async reconcile({ metadata }, ctx) {
      const script = scripts.find(({ name }) => name === metadata.name);
      if (!script) return;
      // A real run is postponed until the cluster has answered, and must keep its script for the next.
      const edge = hasRemote(script) && (await ctx.cluster(EDGE));
      if (edge) await edge.get(ConfigMap, "any");
      scripts.splice(scripts.indexOf(script), 1);
      const names = namesOf(metadata);
      const seen = [];
      for (const [move, n] of script.moves) {
        const doing = Promise.resolve().then(() => (MOVES[move] ?? UNTOLD_MOVES[move])(ctx, names, n));
        seen.push([move, n, await doing.then(gistOf, refusalOf)]);
      }
      script.seen = { steps: seen, atEnd: (await objectsOf(ctx.client, names, script, edge.client)).map(gistOf) };
    },
  });
}

async function previewed({ client: real, recordsNamespace }, resource, script, system) {
  const client = real.derive(
    { namespace: recordsNamespace },
    { send: forceDryRun(real.parts.requester.settings.send) },
  );
  const cluster = {
    client,
    snapshot: new Snapshot(client),
    remotes: new RemoteSnapshots(client),
    watched: undefined,
    allowsSideEffects: true,
  };
  const preview = new ControllerPreview(controllerFor([script], system).definition, cluster);
  await preview.setUp();
  return (await preview.run(resource)).report;
}

/** Gives each script's resource and objects, once the real operator has run it. */
async function runReally(sandbox, pending, scripts, trigger) {
  const { client, namespace } = sandbox;
  pending.push(...scripts);
  for (const { name } of scripts) await trigger(namesOf({ name, namespace }));
  await sandbox.waitFor(() => scripts.every(({ seen }) => seen));
  await sandbox.settle();
  const stateOf = async ({ name, moves }) => ({
    resource: await client.get(Widget, { name }),
    objects: await objectsOf(client, namesOf({ name, namespace }), { moves }, await edgeOf(sandbox)),
  });
  return Promise.all(scripts.map(stateOf));
}

async function simulated(sandbox, { name, moves }, { resource, objects }, system) {
  const [dry, offline] = [0, 1].map(() => ({ name, moves }));
  const preview = await previewed(sandbox, resource, dry, system);
  const made = [
    { of: Store, key: `${name}-store` },
    { of: Entry, key: `${name}-entry0`, mark: system.things.get(`${name}-entry0`).mark },
  ];
  const deps = { system: system.copy() };
  const clusters = hasRemote(offline) ? { edge: { objects: objects.filter(isRemote) } } : {};
  const given = { objects: objects.filter((it) => !isRemote(it)), clusters, crds: CRDS, made, deps };
  const record = await reconcileOnce(controllerFor([offline]), resource, given);
  return { dry, preview, offline, record };
}

/** Gives which of the two simulations could tell. */
function compare(real, { dry, preview, offline, record }, start, end, outside) {
  const [{ moves }, { resource, objects: before }, { objects: after }] = [real, start, end];
  const { status } = end.resource;
  const changes = [...new Set([...before, ...after].map(idOf))].flatMap((id) => {
    const [live, now] = [before, after].map((all) => all.find((it) => idOf(it) === id));
    const deleted = live && now && live.metadata.uid !== now.metadata.uid ? "with-dependents" : undefined;
    const withoutStatus = (object) => object && { ...object, status: undefined };
    const where = isRemote(live ?? now) && { cluster: `${resource.metadata.namespace}/edge` };
    const entry = { live: withoutStatus(live), now: withoutStatus(now), deleted };
    return changeOf(entry, new SecretValues()).map((change) => ({ ...change, ...where }));
  });
  const ours = (fields) => fields.filter(({ path }) => !path.includes(REVISION));
  const byId = (all) => Object.fromEntries(all.map((it) => [idOf(it), { ...it, fields: ours(it.fields) }]));
  const steps = JSON.stringify(moves);

  const previewTells = preview.outcome.is !== "not-previewed" && preview.caveats.length === 0;
  if (previewTells) {
    expect.soft(dry.seen, `what the preview's run saw of ${steps}`).toEqual(real.seen);
    expect
      .soft(
        preview.outside.map(({ verb, target }) => `${verb} ${target}`),
        steps,
      )
      .toEqual(outside);
    const { [idOf(resource)]: own, ...others } = byId(preview.changes);
    expect.soft(others, `the preview of ${steps}`).toEqual(byId(changes));
    const shown = (own?.fields ?? []).map(({ path, after }) => [path.replace("status.", ""), after]);
    expect.soft({ ...resource.status, ...Object.fromEntries(shown) }, steps).toEqual({ ...status });
  }
  const recordTells = !/^reconcileOnce cannot/.test(record.error?.message);
  if (recordTells) {
    expect.soft(offline.seen, `what reconcileOnce's run saw of ${steps}`).toEqual(real.seen);
    expect.soft(record.outside, steps).toEqual(outside);
    expect.soft(record.status, steps).toEqual(status);
    const lists = { create: ["applied", "created"], update: ["applied", "updated"], delete: ["deleted"] };
    for (const change of changes) {
      const recorded = (lists[change.action] ?? lists.delete).flatMap(
        (list) => (change.cluster ? record.clusters.edge : record)[list],
      );
      expect.soft(recorded.map(idOf), `the record of ${steps}`).toContain(idOf(change));
    }
  }
  return { previewTells, recordTells };
}

async function compareAll(sandbox, cases) {
  const { client } = sandbox;
  const pending = [];
  const system = new System();
  const scripts = cases.map((moves, index) => ({ name: `case-${index}`, moves }));
  if (scripts.some(hasBundles)) await prepareForBundles(sandbox);
  if (scripts.some(hasRemote)) await sandbox.secondCluster(EDGE);
  await sandbox.run(controllerFor(pending, system, scripts.some(hasBundles), scripts.some(hasRemote)));
  const earlier = scripts.map((script) => {
    const moves = [
      ...EARLIER_RUN,
      ...(hasBundles(script) ? Object.keys(BUNDLE_MOVES) : []),
      ...(hasRemote(script) ? Object.keys(REMOTE_MOVES) : []),
    ];
    return { name: script.name, moves: moves.map((move) => [move, 0]) };
  });
  const starts = await runReally(sandbox, pending, earlier, async ({ name, meta }) => {
    for (const part of ["foreign", "shared"]) {
      await client.create(ConfigMap, { metadata: meta(part), data: { theirs: "1" } });
    }
    system.things.set(`${name}-theirs`, { size: 1 });
    await client.create(Widget, { metadata: { name } });
  });
  system.changes.length = 0;
  const simulations = await Promise.all(
    scripts.map((script, index) => simulated(sandbox, script, starts[index], system)),
  );
  const touch = ({ name }) => merge(client, Widget, name, { metadata: { labels: { again: "" } } });
  const ends = await runReally(sandbox, pending, scripts, touch);
  const outsideOf = ({ name }) => system.changes.filter((it) => it.includes(` ${name}-`));
  return scripts.map((script, index) =>
    compare(script, simulations[index], starts[index], ends[index], outsideOf(script)),
  );
}

const compared = (cases) => withSandbox((sandbox) => compareAll(sandbox, cases), { timeoutMs: 60_000 });
const step = fc.tuple(fc.constantFrom(...Object.keys(MOVES)), fc.integer({ min: 0, max: 2 }));

test("random controllers make the same writes in a cluster, a preview and reconcileOnce", async () => {
  const told = await compared(casesOf(fc.array(step, { minLength: 5, maxLength: 8 }), 24));
  // A simulation that could never tell would keep the law, and be of no use.
  for (const key of ["previewTells", "recordTells"]) {
    expect(told.filter((it) => it[key]).length, key).toBeGreaterThan(told.length / 2);
  }
});

test("both can tell of a repair and of a test that fails, and only a preview of a strategic patch of a list", async () => {
  const repair = ["apply what needs a repair", "apply a new child", "merge patch", "JSON patch with a test"];
  expect(await compared([repair.map((move) => [move, 1]), [["strategic patch of a container", 1]]])).toEqual([
    { previewTells: true, recordTells: true },
    { previewTells: true, recordTells: false },
  ]);
});

test("both can tell of bundles and of remote children, and of what is pruned from them", async () => {
  const moves = ["apply a bundle as the operator", "apply a bundle as an account", "apply a remote child", "prune"].map(
    (move) => [move, 2],
  );
  expect(await compared([moves])).toEqual([{ previewTells: true, recordTells: true }]);
});

test("both can tell that a write on a version from before the run's own write is a conflict", async () => {
  const stale = (n) => ["write on the version from before a patch", n];
  // The second patch changes nothing, so the version stays.
  const cases = [0, 1, 2].map((n) => [stale(n), stale(n)]);
  expect(await compared(cases)).toEqual(cases.map(() => ({ previewTells: true, recordTells: true })));
});

test("neither tells what follows the delete of an object that a finalizer holds", async () => {
  const cases = [0, 1, 2, 3].map((n) => [["delete what a finalizer holds, and look for it", n]]);
  expect(await compared(cases)).toEqual(cases.map(() => ({ previewTells: false, recordTells: false })));
});

test("neither guesses what a JSON patch copies from a key that the run has removed", async () => {
  const moves = [1, 0].map((n) => ["JSON patch that moves", n]);
  expect(await compared([moves])).toEqual([{ previewTells: false, recordTells: false }]);
});

test("neither overlooks an apply that undoes the run's own scale", async () => {
  await compared([
    [
      ["scale", 1],
      ["apply a Deployment", 0],
    ],
  ]);
});

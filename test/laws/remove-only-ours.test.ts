// Law 1: the runtime removes only what is its own. Whatever other writers add is still there, and still theirs, after
// any changes of spec.
import fc from "fast-check";
import { ClusterRole, ConfigMap, Secret, ServiceAccount, StatefulSet } from "kubewright/kinds";
import { withSandbox } from "kubewright/testing";
import { expect, test } from "vitest";
import { valueAt } from "../../runtime/core/json.js";
import { Widget } from "../support/kinds.js";
import { System } from "./outside.js";
import {
  a,
  casesOf,
  createResource,
  edgeOf,
  editing,
  farFrom,
  inAnyOrder,
  listedChildren,
  SPEC_MOVES,
  subject,
} from "./subject.js";

/** Patches a child under a field manager of its own. Gives the check that the value is still there, and still theirs. */
const adding = (kind, name, path, value, options) => async (client, fieldManager) => {
  const body = options?.body ?? path.reduceRight((inner, key) => ({ [key]: inner }), value);
  await client.patch(kind, { name }, { type: "strategic", ...options, body, fieldManager });
  return async () => {
    const child = await client.get(kind, { name });
    expect(valueAt(child, path), `${path.join(".")} of ${kind.kind}`).toEqual(value);
    const owners = child.metadata.managedFields.map(({ manager }) => manager);
    expect(owners, `the owners of ${kind.kind}`).toContain(fieldManager);
  };
};

/** Makes an object with the labels and annotations of a child, as a copy by hand has. */
const copying = (kind, name) => async (client) => {
  const { labels, annotations } = (await client.get(kind, { name })).metadata;
  const copy = await client.create(kind, { metadata: { name: "copy", labels, annotations } });
  return async () => expect(await client.get(kind, copy.metadata)).toEqual(copy);
};

const template = ["spec", "template"];
const sidecar = { name: "sidecar", image: "sidecar" };

/** Writes as a manager in `takesOver`. Gives the check that this has gone, which must cost nobody else a field. */
const leaving = (kind, name, write) => async (client, fieldManager) => {
  await write(client, { kind, name, fieldManager });
  return async () => expect(JSON.stringify(await client.get(kind, { name }))).not.toMatch(/left-behind|old-/);
};
const leftBehind = { name: "left-behind", image: "old" };

/** Puts a thing of theirs under each of these keys, in the place of any of ours. */
const occupying = (keys) => (_client, _manager, system) => {
  for (const key of keys) system.things.set(key, { size: "theirs" });
  return async () => expect(keys.map((key) => system.things.get(key))).toEqual(keys.map(() => ({ size: "theirs" })));
};

/** Copies each listed child of the part x with all its marks. */
async function copyingListed(client, _manager, _system, edge) {
  const { namespace } = client;
  const far = { name: "x", namespace: farFrom(namespace) };
  const places = [
    [ClusterRole, { name: `${namespace}-x` }],
    [ServiceAccount, far],
    [ConfigMap, far],
    [ConfigMap, { name: "remote-x" }, edge],
  ];
  const copies = await Promise.all(
    places.map(async ([kind, ref, its = client]) => {
      const { labels, annotations } = (await its.get(kind, ref)).metadata;
      return [
        its,
        kind,
        await its.create(kind, { metadata: { ...ref, name: `${ref.name}-copy`, labels, annotations } }),
      ];
    }),
  );
  return () =>
    Promise.all(copies.map(async ([its, kind, copy]) => expect(await its.get(kind, copy.metadata)).toEqual(copy)));
}

/** What these make outlives the resource. */
const OUTSIDE_MOVES = {
  neighbour: occupying(["x9", "other"]),
  squatter: occupying(["y1", "y2", "y3"]),
  "bundle-copier": copyingListed,
};

const OTHERS_MOVES = {
  ...OUTSIDE_MOVES,
  "old-updater": leaving(StatefulSet, "a", (client, { kind, name, fieldManager }) => {
    const pod = { metadata: { annotations: { "left-behind": "yes" } }, spec: { initContainers: [leftBehind] } };
    return client.patch(kind, { name }, { type: "strategic", body: { spec: { template: pod } }, fieldManager });
  }),
  // It shares the labeller's label, if that is there already.
  "old-applier": leaving(StatefulSet, "a", (client, { kind, name, fieldManager }) =>
    client.apply(kind, { metadata: { name, labels: { team: "blue", "left-behind": "yes" } } }, { fieldManager }),
  ),
  scaler: adding(StatefulSet, "a", ["spec", "replicas"], 2, { type: "merge", subresource: "scale" }),
  restarter: adding(StatefulSet, "a", [...template, "metadata", "annotations", "restartedAt"], "now"),
  labeller: adding(StatefulSet, "a", ["metadata", "labels", "team"], "blue"),
  injector: adding(StatefulSet, "a", [...template, "spec", "initContainers", 0, "image"], "sidecar", {
    body: { spec: { template: { spec: { initContainers: [sidecar] } } } },
  }),
  "key-keeper": adding(Secret, "a", ["data", "their-key"], btoa("only copy")),
  "file-keeper": adding(ConfigMap, "x", ["data", "their-file"], "k".repeat(500 * 1024)),
  "remote-keeper": (_client, manager, _system, edge) =>
    adding(ConfigMap, "remote-x", ["data", "theirs"], "1")(edge, manager),
  copier: copying(ConfigMap, "x"),
};

/** Ours then no longer fits beside a large key of theirs. */
const outgrow = [editing(() => ({ bundleKb: 600 })), editing(() => ({ bundleKb: 1 }))];
const CHANGES = { ...Object.fromEntries(Object.entries(SPEC_MOVES).map(([name, move]) => [name, [move]])), outgrow };

const scenarios = fc
  .tuple(inAnyOrder([...Object.keys(OTHERS_MOVES), ...Object.keys(CHANGES)]), inAnyOrder(Object.keys(CHANGES)))
  .map((both) => [both.flat()]);

test.each(casesOf(scenarios, 2))("what others add stays theirs, case %#", (moves) =>
  withSandbox(
    async (sandbox) => {
      const [checks, outsideChecks, system] = [[], [], new System()];
      const hasSeenSpec = () => sandbox.operators[0].activity().every((it) => /has failed/.test(it));
      await sandbox.run(subject(new Set(), system));
      await createResource(sandbox);
      await sandbox.settle();
      for (const [index, name] of moves.entries()) {
        if (OTHERS_MOVES[name]) {
          checks.push(await OTHERS_MOVES[name](sandbox.client, name, system, await edgeOf(sandbox)));
        }
        if (OUTSIDE_MOVES[name]) outsideChecks.push(checks.at(-1));
        for (const change of CHANGES[name] ?? []) {
          const runsBefore = sandbox.runCount;
          await change(sandbox);
          await sandbox.waitFor(() => sandbox.runCount > runsBefore && hasSeenSpec());
        }
        await sandbox.settle();
        await sandbox.waitFor(() => sandbox.client.get(StatefulSet, a));
        for (const check of checks) {
          await check().catch((error) => {
            throw new Error(`After ${moves.slice(0, index + 1).join(", ")}: ${error.message.slice(0, 300)}`);
          });
        }
      }
      expect(checks).toHaveLength(Object.keys(OTHERS_MOVES).length);
      await sandbox.client.delete(Widget, a);
      await sandbox.waitFor(async () => !(await sandbox.client.get(Widget, a)));
      for (const check of outsideChecks) await check();
      expect(system.things.size).toBe(5);
      const left = (await listedChildren(sandbox)).map(({ metadata }) => metadata.name);
      expect(left).toEqual([`${sandbox.namespace}-x-copy`, "x-copy", "x-copy", "remote-x-copy"]);
    },
    { timeoutMs: 60_000 },
  ),
);

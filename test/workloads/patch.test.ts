import { isConflict } from "kubewright";
import { DaemonSet, Deployment, ReplicaSet, StatefulSet } from "kubewright/kinds";
import { configHash, reloadWorkload, superviseWorkloads, updateWorkload } from "kubewright/workloads";
import { expect, onTestFinished, test } from "vitest";
import { resumeWhenDue } from "../../runtime/workloads/strategies/pause.js";
import { ManualClock } from "../support/clock.js";
import { freshNamespace } from "../support/cluster.js";
import { Rollout, Widget } from "../support/kinds.js";
import { deploymentSpec, podTemplate, times } from "../support/sandbox.js";

const a = { name: "a" };
const [PERIOD, PAUSED_AT] = ["pause-period", "paused-at"].map((name) => `deployment.reloader.stakater.com/${name}`);
const containerOf = (workload) => workload.spec.template.spec.containers[0];
const setImage = (image) => (draft) => {
  containerOf(draft).image = image;
};
const source = (value, name = "app") => ({ kind: "ConfigMap", metadata: { name }, data: { value } });
const backoff = { steps: 20, durationMs: 0 };

async function withDeployment(annotations, spec, options) {
  const { client, namespace } = await freshNamespace(undefined, options);
  await client.create(Deployment, { metadata: { ...a, annotations }, spec: { ...deploymentSpec("one", 0), ...spec } });
  return { client, namespace, get: () => client.get(Deployment, a) };
}

/** Runs `interfere` just before the first patch leaves, and records the bodies. */
function racing(client, interfere) {
  const bodies = [];
  const send = async (request, cancellation) => {
    if (request.method === "PATCH" && bodies.push(JSON.parse(request.body)) === 1) await interfere();
    return client.parts.connections.send(request, cancellation);
  };
  return Object.assign(client.derive({}, { send }), { bodies });
}

test("a Deployment gets a new ReplicaSet from a minimal, guarded patch", async () => {
  const { client, namespace } = await withDeployment();
  const replicaSets = async () => (await client.list(ReplicaSet, { namespace })).items.length;
  await expect.poll(replicaSets).toBe(1);
  const spied = racing(client, () => undefined);
  expect(await updateWorkload(spied, Deployment, a, setImage("two"), { backoff })).toBe(true);
  expect(spied.bodies.at(-1)).toEqual([
    { op: "replace", path: "/spec/template/spec/containers/0/image", value: "two" },
    { op: "replace", path: "/metadata/resourceVersion", value: expect.any(String) },
  ]);
  await expect.poll(replicaSets).toBe(2);
  expect([
    await updateWorkload(client, Deployment, a, setImage("two")),
    await updateWorkload(client, Deployment, { name: "absent" }, setImage("x")),
  ]).toEqual([false, false]);
});

test.each([StatefulSet, DaemonSet])("a $kind is patched", async (kind) => {
  const { client } = await freshNamespace();
  const { replicas, ...spec } = deploymentSpec();
  await client.create(kind, { metadata: a, spec });
  expect([
    await updateWorkload(client, kind, a, setImage("two"), { backoff }),
    containerOf(await client.get(kind, a)).image,
  ]).toEqual([true, "two"]);
});

test("20 concurrent updates each land or report a conflict", async () => {
  const { client, get } = await withDeployment();
  const add = (name) => (draft) => {
    containerOf(draft).env ??= [];
    containerOf(draft).env.push({ name, value: "x" });
  };
  const outcomes = await times(20, (n) =>
    updateWorkload(client, Deployment, a, add(`V${n}`)).then((changed) => changed && `V${n}`, isConflict),
  );
  expect(outcomes).not.toContain(false);
  expect(
    containerOf(await get())
      .env.map(({ name }) => name)
      .sort(),
  ).toEqual(outcomes.filter((outcome) => outcome !== true).sort());
});

test.each([
  ["a renamed container", [{ op: "replace", path: "/spec/template/spec/containers/0/name", value: "renamed" }]],
  ["a patch that no longer applies", [{ op: "remove", path: "/spec/template/spec/containers/0/env" }]],
])("%s is re-read and retried", async (_, body) => {
  const { client, get } = await withDeployment();
  await reloadWorkload(client, Deployment, a, { source: source("A"), backoff });
  const raced = racing(client, () => client.patch(Deployment, a, { type: "json", body }));
  expect(await reloadWorkload(raced, Deployment, a, { source: source("B"), backoff })).toBe(true);
  expect(containerOf(await get()).env).toEqual([{ name: "STAKATER_APP_CONFIGMAP", value: configHash(source("B")) }]);
});

test("a workload that vanishes before the patch is no error", async () => {
  const { client } = await withDeployment();
  expect(
    await updateWorkload(
      racing(client, () => client.delete(Deployment, a)),
      Deployment,
      a,
      setImage("two"),
    ),
  ).toBe(false);
});

test("env-vars: A, B and A again each reload, a repeat does not, and a deletion removes the variable", async () => {
  const { client, get, namespace } = await withDeployment();
  const reload = (options) => reloadWorkload(client, Deployment, a, { backoff, ...options });
  const results = [];
  for (const value of ["A", "B", "A", "A"]) results.push(await reload({ source: source(value) }));
  expect(results).toEqual([true, true, true, false]);
  const from = (await get()).spec.template.metadata.annotations["reloader.stakater.com/last-reloaded-from"];
  expect(from.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/, "T")).toBe(
    `{"kind":"configmap","name":"app","namespace":"${namespace}","hash":"${configHash(source("A"))}","containers":["app"],"reloadedAt":"T"}`,
  );

  for (const name of ["b", "c"]) await reload({ source: source("A", name) });
  expect([
    await reload({ source: source("A"), deleted: true }),
    await reload({ source: source("A", "never"), deleted: true }),
  ]).toEqual([true, false]);
  expect(containerOf(await get()).env.map(({ name }) => name)).toEqual([
    "STAKATER_B_CONFIGMAP",
    "STAKATER_C_CONFIGMAP",
  ]);
});

test.each(["annotations", "env-vars"])(
  "%s: replaying an earlier source restarts nothing, even if Reloader gives two one variable",
  async (strategy) => {
    const { client, get } = await withDeployment();
    const results = [];
    for (const name of ["a.b", "a-b", "a.b", "a-b"]) {
      results.push(await reloadWorkload(client, Deployment, a, { source: source(name, name), strategy, backoff }));
    }
    expect([results, containerOf(await get()).env?.length]).toEqual([
      [true, true, false, false],
      strategy === "env-vars" ? 2 : undefined,
    ]);
  },
);

test("a Rollout takes a guarded merge patch, and its restart strategy sets restartAt", async () => {
  const { client } = await freshNamespace();
  await client.create(Rollout, {
    metadata: { ...a, annotations: { "reloader.stakater.com/rollout-strategy": "restart" } },
    spec: { template: podTemplate("one") },
  });
  const raced = racing(client, () => client.update(Rollout, a, setImage("theirs")));
  await reloadWorkload(raced, Rollout, a, { source: source("A") });
  const rollout = await client.get(Rollout, a);
  expect([containerOf(rollout), rollout.spec.restartAt]).toMatchObject([
    { image: "theirs", env: [{ name: "STAKATER_APP_CONFIGMAP" }] },
    expect.stringMatching(/^20/),
  ]);
});

test("a kind of the user's own needs its strategy, and takes a template path", async () => {
  const { client } = await freshNamespace();
  await expect(updateWorkload(client, Widget, a, () => true)).rejects.toThrow("Widget is not a known workload");
  await client.create(Rollout, { metadata: a, spec: { template: { inner: podTemplate() } } });
  const before = await client.get(Rollout, a);
  await reloadWorkload(client, Rollout, a, {
    source: source("A"),
    workload: { update: "recreate", podTemplatePath: ["spec", "template", "inner"] },
  });
  const after = await client.get(Rollout, a);
  expect([after.spec.template.inner.spec.containers[0].env.length, after.metadata.uid === before.metadata.uid]).toEqual(
    [1, false],
  );
});

function supervise(client) {
  const stopping = new AbortController();
  const done = superviseWorkloads(client, {
    kinds: [Deployment],
    namespaces: [client.namespace],
    signal: stopping.signal,
  });
  onTestFinished(() => {
    stopping.abort();
    return done;
  });
}

const pauseOf = async (get) => get().then(({ spec, metadata }) => [spec.paused, metadata.annotations[PAUSED_AT]]);

test("a pause is restarted by each change, and ends on time in a process that started later", async () => {
  const clock = new ManualClock();
  const { client, get } = await withDeployment({ [PERIOD]: "10s" }, {}, { clock });
  const direct = client.derive(
    {},
    {
      clock: {
        ...clock,
        setTimer: (ms, callback) => {
          if (ms !== 0) return clock.setTimer(ms, callback);
          setImmediate(callback);
          return () => undefined;
        },
      },
    },
  );
  await updateWorkload(direct, Deployment, a, setImage("two"), { backoff });
  clock.advance(6000);
  await updateWorkload(direct, Deployment, a, setImage("three"), { backoff });
  clock.advance(6000);
  supervise(client);
  await expect.poll(() => clock.pending).toContain(4000);
  expect(await pauseOf(get)).toEqual([true, "2030-01-01T00:00:06Z"]);
  clock.advance(4000);
  await expect
    .poll(() => {
      clock.advance(10);
      return pauseOf(get);
    })
    .toEqual([undefined, undefined]);
});

test("an invalid period does not pause, and removing the period ends a pause", async () => {
  const { client, get } = await withDeployment({ [PERIOD]: "1d" });
  const setPeriod = (value) =>
    client.patch(Deployment, a, { type: "merge", body: { metadata: { annotations: { [PERIOD]: value } } } });
  supervise(client);
  await updateWorkload(client, Deployment, a, setImage("two"), { backoff });
  expect([await pauseOf(get), client.logger.lines[0]]).toEqual([
    [undefined, undefined],
    expect.stringMatching(/not a Go duration.*value=1d/),
  ]);
  await setPeriod("1h");
  await updateWorkload(client, Deployment, a, setImage("three"), { backoff });
  expect((await pauseOf(get))[0]).toBe(true);
  await setPeriod(null);
  await expect.poll(() => pauseOf(get)).toEqual([undefined, undefined]);
});

test("a Deployment that its owner paused gets no mark, so it is never resumed", async () => {
  const { client, get } = await withDeployment({ [PERIOD]: "1ns" }, { paused: true });
  await updateWorkload(client, Deployment, a, setImage("two"), { backoff });
  expect(await pauseOf(get)).toEqual([true, undefined]);
});

test("a resume that loses a race looks at the time again", async () => {
  const { client, get } = await withDeployment(
    { [PERIOD]: "1h", [PAUSED_AT]: "2020-01-01T00:00:00Z" },
    { paused: true },
  );
  const raced = racing(client, () => updateWorkload(client, Deployment, a, setImage("two"), { backoff }));
  expect((await resumeWhenDue(raced, a)).afterMs).toBeGreaterThan(3_000_000);
  expect((await pauseOf(get))[0]).toBe(true);
});

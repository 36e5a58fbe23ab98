import { defineController, findCondition, requeueAfter, TerminalError } from "kubewright";
import { ConfigMap, Deployment, Job, Pod, Secret } from "kubewright/kinds";
import { reconcileOnce } from "kubewright/testing";
import { expect, test } from "vitest";
import { openLazyClusterSocket, requestCluster } from "../../tooling/control-plane/lazy-cluster-socket.js";
import { Flat, Globe, Widget } from "../support/kinds.js";
import { deploymentSpec, jobSpec } from "../support/sandbox.js";

const widget = (metadata) => new Widget({ metadata: { name: "a", ...metadata }, spec: { size: 2 } });
const named = (kind, name, rest) => new kind({ metadata: { name }, ...rest });
const names = (objects) => objects.map(({ metadata }) => metadata.name);
const once = (options, given, resource = widget()) =>
  reconcileOnce(
    defineController(Widget, { readyCondition: "Ready", reconcile: () => undefined, ...options }),
    resource,
    given,
  );

test("it records the bodies, the status, the Events, the log and the result", async () => {
  const reconcile = async ({ spec }, ctx) => {
    const { data } = await ctx.require(Secret, "source");
    await ctx.apply(ConfigMap, { data: { size: `${spec.size}`, from: atob(data.key), deps: ctx.deps } });
    ctx.status.set({ note: `${ctx.now()}` });
    ctx.event("Normal", "Applied", "done");
    ctx.log.info("Hello");
    return requeueAfter(5);
  };
  const objects = [named(Secret, "source", { stringData: { key: "value" } })];
  const record = await once({ owns: [ConfigMap], reads: [Secret], reconcile }, { objects, deps: "given", now: 1000 });
  expect(record.applied).toEqual([
    {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: "a", namespace: "default", ownerReferences: [expect.objectContaining({ kind: "Widget" })] },
      data: { size: "2", from: "value", deps: "given" },
    },
  ]);
  expect(record).toMatchObject({
    status: { note: "1000", conditions: [{ status: "True", lastTransitionTime: "1970-01-01T00:00:01Z" }] },
    events: [{ type: "Normal", reason: "Applied", message: "done" }],
    logs: ["info Hello namespace=default name=a"],
    updated: [],
    result: requeueAfter(5),
    error: undefined,
  });
});

test("one run's children can be given to the next, which records them again and prunes the rest", async () => {
  const controller = {
    owns: [Secret],
    async reconcile(_, ctx) {
      for (const name of ctx.deps) await ctx.apply(Secret, { metadata: { name }, stringData: { a: "b" } });
      await ctx.prune();
    },
  };
  const first = await once(controller, { deps: ["stays", "goes"] });
  const second = await once(controller, { deps: ["stays"], objects: [...first.applied, named(Secret, "foreign")] });
  expect(names(second.applied)).toEqual(["stays"]);
  expect(names(second.deleted)).toEqual(["goes"]);
});

test("the real rules hold: a foreign object is refused, and a child's status counts", async () => {
  const controller = {
    owns: [Deployment],
    reconcile: async (_, ctx) => ctx.readyWhen(await ctx.apply(Deployment, { spec: deploymentSpec() })),
  };
  const status = { observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
  const existing = [named(Deployment, "a", { status })];
  expect((await once(controller, { objects: existing })).error.message).toContain("is not controlled by this Widget");
  expect(findCondition(await once(controller), "Ready").reason).toBe("RollingOut");
  expect(findCondition(await once(controller, { children: existing }), "Ready").status).toBe("True");
});

test("a throw is given back, with its condition", async () => {
  const error = new TerminalError("no", { reason: "Mine" });
  const record = await once({ reconcile: () => Promise.reject(error) });
  const conditions = ["Ready", "Stalled"].map((type) => ({ type, reason: "Mine" }));
  expect(record).toMatchObject({ error, result: undefined, status: { conditions } });
});

test("a resource that is being deleted is finalized, and one that fails the filter is not run", async () => {
  const calls = [];
  const controller = {
    finalizer: "example.com/a",
    filter: ({ metadata }) => metadata.name === "a",
    reconcile: () => void calls.push("reconcile"),
    finalize: () => void calls.push("finalize"),
  };
  expect((await once(controller)).updated).toEqual([]);
  await once(controller, {}, widget({ deletionTimestamp: "2030-01-01T00:00:00Z" }));
  await once(controller, {}, widget({ name: "other" }));
  expect(calls).toEqual(["reconcile", "finalize"]);
});

test("writes, workloads and pods are recorded, and later reads see them", async () => {
  const seen = {};
  const reconcile = async (_, ctx) => {
    await ctx.create(ConfigMap, { metadata: { name: "made" } });
    await ctx.delete(ConfigMap, "old");
    seen.maps = names(await ctx.list(ConfigMap));
    for (const kind of [Deployment, Job]) {
      await ctx.updateWorkload(kind, "w", ({ spec }) => {
        spec.template.spec.containers[0].image = "new";
      });
    }
    seen.exec = (await ctx.exec("p", ["cat"], { stdin: "in" })).stdout;
    seen.logs = await ctx.logs("p", { tailLines: 1 });
    seen.evictions = [await ctx.evict("p"), await ctx.evict("guarded")];
  };
  const record = await once(
    { writes: [ConfigMap], workloads: [Deployment, Job], pods: ["exec", "logs", "evict"], reconcile },
    {
      objects: [
        named(ConfigMap, "old"),
        named(Deployment, "w", { spec: deploymentSpec() }),
        named(Job, "w", { spec: jobSpec() }),
      ],
      exec: ({ stdin }) => ({ stdout: stdin }),
      logs: { p: "one\ntwo\n" },
      evict: (pod) => pod !== "guarded",
    },
  );
  expect(record.error).toBeUndefined();
  expect(seen).toEqual({ maps: ["made"], exec: "in", logs: "two\n", evictions: [true, false] });
  const newImage = { spec: { template: { spec: { containers: [{ image: "new" }] } } } };
  expect(record).toMatchObject({
    created: [{ kind: "ConfigMap" }, { kind: "Job", ...newImage }],
    updated: [{ kind: "Deployment", ...newImage }],
    deleted: [{ kind: "ConfigMap" }, { kind: "Job" }],
    execs: [{ pod: "p", command: ["cat"] }],
    evicted: ["p"],
  });
});

test("what it cannot answer is an error that says what to do", async () => {
  const failure = async (reconcile) => (await once({ pods: ["exec"], reconcile })).error.message;
  expect(await failure((_, ctx) => ctx.exec("p", ["ls"]))).toContain("Give reconcileOnce the option exec");
  expect(await failure((_, ctx) => ctx.client.request({ path: "/version" }))).toContain("Test this in a sandbox");
  await expect(once({}, {}, named(Pod, "p"))).rejects.toThrow("reconciles a Widget, and was given a Pod");
  await expect(once({}, { objects: [named(Globe, "g")] })).rejects.toThrow("has not declared");
  await expect(once({ reads: [Globe] }, { absent: [Globe] })).rejects.toThrow("does not declare it as optional");
});

test("a strategic patch of a list is refused by name, also if the code catches that", async () => {
  const body = { spec: { template: { spec: { containers: [{ name: "app", image: "new" }] } } } };
  const reconcile = (_, ctx) =>
    ctx.client.patch(Deployment, { name: "w" }, { type: "strategic", body }).catch(() => {});
  const record = await once({ reconcile }, { objects: [named(Deployment, "w", { spec: deploymentSpec() })] });
  expect(record).toMatchObject({ updated: [], result: undefined });
  expect(record.error.message).toContain("a strategic patch makes of spec.template.spec.containers in Deployment");
});

test("a JSON patch whose test is false is refused, in words that quote no value", async () => {
  const body = [
    { op: "test", path: "/data/key", value: btoa("guess") },
    { op: "remove", path: "/data/key" },
  ];
  const reconcile = (_, ctx) => ctx.client.patch(Secret, { name: "s" }, { type: "json", body });
  const { error, updated } = await once({ reconcile }, { objects: [named(Secret, "s", { stringData: { key: "v" } })] });
  expect(error).toMatchObject({ code: 422, message: "the JSON patch failed at its test of /data/key" });
  expect(updated).toEqual([]);
});

test("an apply is refused if its result depends on how another writer's list merges", async () => {
  const theirs = deploymentSpec();
  theirs.template.spec.containers.push({ name: "sidecar", image: "sidecar" });
  const reconcile = async (_, ctx) =>
    void (await ctx.apply(Deployment, { spec: deploymentSpec("new") }, { adopt: true }));
  const adopting = (spec) => once({ owns: [Deployment], reconcile }, { objects: [named(Deployment, "a", { spec })] });
  expect((await adopting(theirs)).error.message).toContain("what an apply makes of spec.template.spec.containers");
  expect(await adopting(deploymentSpec())).toMatchObject({ error: undefined, applied: [{ kind: "Deployment" }] });
});

test("a filter that throws records FilterFailed", async () => {
  const { events, error } = await once({ filter: ({ spec }) => spec.missing.field });
  expect(error).toBeInstanceOf(TypeError);
  expect(events).toMatchObject([{ type: "Warning", reason: "FilterFailed" }]);
});

test("a strategic patch merges owners by their uid", async () => {
  const metadata = { uid: "old", ownerReferences: [{ apiVersion: "v1", kind: "Other", name: "o", uid: "o" }] };
  const owner = { apiVersion: "v1", kind: "Widget", name: "a", uid: "w" };
  const seen = [];
  const reconcile = async (_, ctx) => {
    for (const change of [owner, { $patch: "delete", uid: "o" }]) {
      const body = { metadata: { ownerReferences: [change] } };
      const pod = await ctx.client.patch(Pod, { name: "p" }, { type: "strategic", body });
      seen.push(pod.metadata.ownerReferences.map(({ uid }) => uid));
    }
  };
  await once({ reconcile }, { objects: [new Pod({ metadata: { name: "p", ...metadata } })] });
  expect(seen).toEqual([["w", "o"], ["w"]]);
});

test("an absent kind has no objects, even if some are given", async () => {
  const seen = {};
  const reconcile = async (_, ctx) =>
    Object.assign(seen, { one: await ctx.get(Globe, "g"), all: await ctx.list(Globe) }) && undefined;
  await once({ reads: [{ of: Globe, optional: true }], reconcile }, { absent: [Globe], objects: [named(Globe, "g")] });
  expect(seen).toEqual({ one: undefined, all: [] });
});

test("the socket of a lazy cluster answers only when asked, and only to its secret", async () => {
  let answers = 0;
  const lazySocket = await openLazyClusterSocket(async () => `answer ${++answers}`);
  await expect(requestCluster(`${lazySocket.address}x`)).rejects.toThrow("The secret is wrong");
  expect(await requestCluster(lazySocket.address)).toBe("answer 1");
  lazySocket.close();
});

const crds = ["test/fixtures/kinds/crds.yaml"];

test("with crds, the run sees the schema's defaults", async () => {
  const reconcile = ({ spec }, ctx) => ctx.status.set({ note: `size ${spec.size}` });
  const record = await once({ reconcile }, { crds }, named(Widget, "a"));
  expect(record.status.note).toBe("size 1");
});

test("with crds, a resource that the server would refuse is refused", async () => {
  await expect(once({}, { crds }, named(Widget, "a", { spec: { size: 1.5, txet: "" } }))).rejects.toThrow(
    'refuse the Widget a:\n  spec.txet: Unknown field. Did you mean "text"?\n  spec.size: Invalid value: 1.5: must be of type integer',
  );
  const objects = [named(Globe, "g", { status: { note: 1 } })];
  await expect(once({ reads: [Globe] }, { crds, objects })).rejects.toThrow("refuse the Globe g:\n  status.note");
});

test("with crds, a status that the server would refuse fails the run, and is not stored", async () => {
  const record = await once({ reconcile: (_, ctx) => ctx.status.set({ note: 7 }) }, { crds });
  expect(String(record.error)).toMatch(/status.note: Invalid value: 7: must be of type string/);
  expect(record.status?.note).toBeUndefined();
});

test("with crds, an unknown status field is dropped and logged", async () => {
  const record = await once({ reconcile: (_, ctx) => ctx.status.set({ note: "kept", extra: 1 }) }, { crds });
  expect(record.status).toMatchObject({ note: "kept" });
  expect(record.status).not.toHaveProperty("extra");
  expect(record.logs).toContainEqual(expect.stringMatching(/status.extra: Unknown field/));
});

test("with crds, an invalid child is refused, and children made at once all land", async () => {
  const reconcile = (_, ctx) =>
    Promise.all(
      ["b", "c", "d"].map((name) => ctx.apply(Flat, { metadata: { name }, spec: { size: name === "d" ? "big" : 1 } })),
    );
  const record = await once({ owns: [Flat], reconcile }, { crds });
  expect(names(record.applied)).toEqual(["b", "c"]);
  expect(String(record.error)).toMatch(/spec.size: Invalid value: "big"/);
});

test("crds that lack the controller's kind are an error", async () => {
  await expect(once({}, { crds: ["crds"] })).rejects.toThrow("No CRD in crds serves test.kubewright.dev/v1 Widget");
});

test("a run that misses its deps is told that setup was not called", async () => {
  const reconcile = (_widget, ctx) => void ctx.deps.storage.get();
  const setup = () => ({ storage: new Map() });
  expect((await once({ setup, reconcile })).error.message).toMatch(/'storage'.*does not call setup.*deps/);
  expect((await once({ setup, reconcile }, { deps: {} })).error.message).not.toContain("setup");
  expect((await once({ reconcile })).error.message).not.toContain("setup");
});

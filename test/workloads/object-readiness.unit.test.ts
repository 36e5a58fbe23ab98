import { expect, test } from "vitest";
import { objectReadiness, READY_WHEN } from "../../runtime/workloads/object-readiness.js";

const maker = (apiVersion, kind) => (status, spec, metadata) => ({
  apiVersion,
  kind,
  metadata: { name: "a", generation: 2, ...metadata },
  spec,
  status,
});
const toy = maker("example.com/v1", "Toy");
const [pod, service, claim] = ["Pod", "Service", "PersistentVolumeClaim"].map((kind) => maker("v1", kind));
const [job, replicaSet] = [maker("batch/v1", "Job"), maker("apps/v1", "ReplicaSet")];
const crd = maker("apiextensions.k8s.io/v1", "CustomResourceDefinition");
const having = (statuses, more) => ({
  conditions: Object.entries(statuses).map(([type, status]) => ({ type, status, ...more })),
});
const READY = having({ Ready: "True" });
const sign = (value) => ({ annotations: { [READY_WHEN]: value } });
const balancer = { type: "LoadBalancer" };

const CASES = {
  complete: {
    "a ConfigMap": maker("v1", "ConfigMap")(),
    "a Service": service({}, {}),
    "a load balancer with an address": service({ loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } }, balancer),
    "a bound claim": claim({ phase: "Bound" }),
    "a ready Pod": pod({ phase: "Running", ...READY }),
    "a Pod that has succeeded": pod({ phase: "Succeeded", ...having({ Ready: "False" }) }),
    "a complete Job": job(having({ Complete: "True" }), {}),
    "a ReplicaSet of none": replicaSet({}, { replicas: 0 }),
    "an established CRD": crd(having({ NamesAccepted: "True", Established: "True" })),
    "Ready for this generation": toy(having({ Ready: "True" }, { observedGeneration: 2 })),
    "Ready beside another sign": toy(having({ Ready: "True", Available: "False", Stalled: "False" })),
    "all other signs": toy(having({ Accepted: "True", Programmed: "True" })),
    "a hash as observedGeneration": toy({ observedGeneration: "5f7c", ...READY }),
    "conditions of another shape": toy({ conditions: { Ready: true } }),
    "no status, with Exists": toy(undefined, {}, sign("Exists")),
    "the annotated condition": toy(having({ Synced: "True", Ready: "False" }), {}, sign("Synced")),
  },
  progressing: {
    "a load balancer with no address": service({ loadBalancer: {} }, balancer),
    "a pending claim": claim({ phase: "Pending" }),
    "a running Pod that is not ready": pod({ phase: "Running" }),
    "a running Job": job({ active: 1, startTime: "2026-01-01T00:00:00Z" }, {}),
    "a ReplicaSet with too few pods": replicaSet({ availableReplicas: 1 }, { replicas: 2 }),
    "a new CRD": crd({ conditions: null }),
    "no status yet": toy(),
    "Ready is Unknown": toy(having({ Ready: "Unknown" })),
    "a null among the conditions": toy({ conditions: [null, { type: "Ready", status: "False" }] }),
    "Ready for an earlier generation": toy(having({ Ready: "True" }, { observedGeneration: 1 })),
    "an earlier generation as text": toy({ observedGeneration: "1", ...READY }),
    "Stalled in an earlier generation": toy({ observedGeneration: 1, ...having({ Stalled: "True" }) }),
    "a Stalled condition of an earlier generation": toy(having({ Stalled: "True" }, { observedGeneration: 1 })),
    Reconciling: toy(having({ Ready: "True", Reconciling: "True" })),
    "one of the other signs": toy(having({ Accepted: "True", Programmed: "False" })),
    "no annotated condition": toy(READY, {}, sign("Synced")),
    "being deleted": toy(READY, {}, { deletionTimestamp: "2026-01-01T00:00:00Z", ...sign("Exists") }),
  },
  failed: {
    "a failed Pod": pod({ phase: "Failed" }),
    "a failed Job": job(having({ Failed: "True" }), {}),
    "a CRD whose names are taken": crd(having({ NamesAccepted: "False", Established: "True" })),
    Stalled: toy(having({ Ready: "True", Stalled: "True" })),
  },
};

for (const [state, cases] of Object.entries(CASES)) {
  test.each(Object.entries(cases))(`${state}: %s`, (_, object) => expect(objectReadiness(object).state).toBe(state));
}

test("a kind that gets no status is ready without one", () => {
  expect(objectReadiness(toy(), {}).state).toBe("complete");
  expect(objectReadiness(toy(), { statusShape: { subresource: true } }).message).toContain(`${READY_WHEN}: Exists`);
});

test("a condition's reason is given, and not its message", () => {
  const object = toy(having({ Ready: "False" }, { reason: "NoDisk", message: "text" }));
  expect(objectReadiness(object).message).toBe("Ready is False (NoDisk)");
});

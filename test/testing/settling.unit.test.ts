import { expect, test } from "vitest";
import { clusterActivity, unestablishedCrds } from "../../testing/settling.js";

const metadata = { name: "a", uid: "1", generation: 2 };
const scaled = (kind, replicas, status) => ({
  apiVersion: "apps/v1",
  kind,
  metadata,
  spec: { replicas },
  status: { observedGeneration: 2, ...status },
});
const pods = (count) => ({ replicas: count, updatedReplicas: count, readyReplicas: count, availableReplicas: count });

test.each(["Deployment", "StatefulSet"])(
  "a %s that is scaled down is awaited until its spare pods have gone",
  (kind) => {
    expect(clusterActivity([scaled(kind, 0, pods(1))], new Set(), true)).toEqual([`${kind} a: it is scaling down`]);
    expect(clusterActivity([scaled(kind, 2, pods(3))], new Set(), true)).toHaveLength(1);
    expect(clusterActivity([scaled(kind, 2, pods(2)), scaled(kind, 0, {})], new Set(), true)).toEqual([]);
  },
);

test("a CRD is awaited until it is established, or its names are refused", () => {
  const crd = (...conditions) => ({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata,
    status: { conditions: conditions.map(([type, status]) => ({ type, status })) },
  });
  expect(unestablishedCrds([crd(), crd(["NamesAccepted", "True"], ["Established", "False"])])).toHaveLength(2);
  expect(unestablishedCrds([crd(["Established", "True"]), crd(["NamesAccepted", "False"])])).toEqual([]);
});

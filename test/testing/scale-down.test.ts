// `settle` waits for spare pods to go, unless they cannot.
import { Pod, StatefulSet } from "kubewright/kinds";
import { expect } from "vitest";
import { merge } from "../support/operators.js";
import { deploymentSpec, sandboxTest } from "../support/sandbox.js";

const held = { metadata: { finalizers: ["example.com/drain"] } };

for (const [what, hinder] of [
  ["a finalizer holds the spare pod", ({ client }) => merge(client, Pod, "a-1", held)],
  ["an earlier pod has failed", (sandbox) => sandbox.setPod("a-0", "failed")],
]) {
  sandboxTest(
    `a scale-down settles though ${what}`,
    async (sandbox) => {
      const { client } = sandbox;
      await client.create(StatefulSet, {
        metadata: { name: "a" },
        spec: { ...deploymentSpec("app", 2), serviceName: "a" },
      });
      await sandbox.settle();
      await hinder(sandbox);
      await sandbox.settle();
      await merge(client, StatefulSet, "a", { spec: { replicas: 1 } });
      await sandbox.settle();
      expect(await client.get(Pod, { name: "a-1" })).toBeDefined();
    },
    { timeoutMs: 20_000 },
  );
}

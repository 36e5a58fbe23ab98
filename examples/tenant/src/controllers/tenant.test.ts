import { ResourceQuota } from "kubewright/kinds";
import { checkConvergence, checkSpecs, withSandbox } from "kubewright/testing";
import { expect, test } from "vitest";
import { accounts } from "../billing.js";
import { Tenant } from "../generated/example.kubewright.dev/v1/index.js";
import controller from "./tenant.js";

// A Tenant is cluster-scoped, so each test names its own after the sandbox.
test("gives each environment a namespace with a quota", () =>
  withSandbox(async (sandbox) => {
    const { client, namespace: name } = sandbox;
    await sandbox.run(controller);
    await client.create(Tenant, { metadata: { name }, spec: { environments: ["dev", "prod"], maxPods: 3 } });
    await sandbox.settle();

    expect((await client.get(Tenant, { name }))?.status).toMatchObject({
      account: `account-${name}`,
      namespaces: [`${name}-dev`, `${name}-prod`],
      conditions: [{ type: "Ready", status: "True" }],
    });
    const quota = await client.get(ResourceQuota, { name: "tenant", namespace: `${name}-prod` });
    expect(quota?.spec.hard).toEqual({ pods: "3" });
  }));

test("converges whatever goes wrong", () =>
  checkConvergence({
    controllers: [controller],
    scenario: {
      create: ({ client, namespace: name }) =>
        client.create(Tenant, { metadata: { name }, spec: { environments: ["dev"] } }),
      change: ({ client, namespace: name }) =>
        client.update(Tenant, { name }, ({ spec }) => {
          spec.environments = ["prod"];
        }),
      delete: (sandbox) => sandbox.deleteAll(Tenant),
    },
    invariant: ({ namespace }, step) => expect(accounts.has(namespace)).toBe(step !== "delete"),
    concurrency: 4, // each run has an account of its own
  }));

test("ends the same by any way", () =>
  checkSpecs({
    controllers: [controller],
    sample: [new Tenant({ metadata: { name: "acme" }, spec: { environments: ["dev"] } })],
    cases: 2,
    concurrency: 4,
  }));

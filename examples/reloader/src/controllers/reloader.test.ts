import { createHash } from "node:crypto";
import { ConfigMap, CoreEvent, CronJob, Deployment, Job, Secret } from "kubewright/kinds";
import { checkConvergence, checkSpecs, type Sandbox, withSandbox } from "kubewright/testing";
import { configHash } from "kubewright/workloads";
import { expect, test } from "vitest";
import { Rollout } from "../generated/argoproj.io/v1alpha1/index.js";
import { reloaderFor } from "../reloader.js";
import cronJobs from "./cronjob.js";
import deployments from "./deployment.js";
import jobs from "./job.js";

const app = { name: "app" };
const metadata = { ...app, annotations: { "reloader.stakater.com/auto": "true" } };
const labels = { app: "app" };
const container = { name: "app", image: "app", envFrom: [{ configMapRef: app }, { secretRef: app }] };
const template = { metadata: { labels }, spec: { containers: [container] } };
const deployment = new Deployment({ metadata, spec: { replicas: 0, selector: { matchLabels: labels }, template } });
const jobSpec = { template: { spec: { containers: [container], restartPolicy: "Never" } } };

const setConfig = ({ client }: Sandbox, value: string) => client.apply(ConfigMap, { metadata: app, data: { value } });
const setSecret = ({ client }: Sandbox, value: string) =>
  client.apply(Secret, { metadata: app, data: { value: btoa(value) } });

async function envOf(sandbox: Sandbox) {
  await sandbox.settle();
  return (await sandbox.client.get(Deployment, app))?.spec.template.spec?.containers[0]?.env;
}

test("restarts nothing at its start, reloads on a change, and notices one made while it was down", () =>
  withSandbox(async (sandbox) => {
    await setConfig(sandbox, "1");
    await setSecret(sandbox, "hunter2");
    await sandbox.client.create(Deployment, deployment);
    const stop = await sandbox.run(deployments);
    expect(await envOf(sandbox)).toBeUndefined();

    const config = { name: "STAKATER_APP_CONFIGMAP", value: configHash(await setConfig(sandbox, "2")) };
    expect(await envOf(sandbox)).toEqual([config]);
    const { items } = await sandbox.client.list(CoreEvent, {
      namespace: sandbox.namespace,
      fieldSelector: "reason=Reloaded",
    });
    expect(items.map(({ message }) => message)).toEqual(["Reloaded due to ConfigMap app change"]);

    await stop();
    const secret = { name: "STAKATER_APP_SECRET", value: configHash(await setSecret(sandbox, "other")) };
    await sandbox.run(deployments);
    expect(await envOf(sandbox)).toEqual([config, secret]);
  }));

test("takes over from Reloader: a current hash is left alone, and a stale one is reloaded", () =>
  withSandbox(async (sandbox) => {
    await setConfig(sandbox, "1");
    const current = { name: "STAKATER_APP_CONFIGMAP", value: createHash("sha1").update("value=1").digest("hex") };
    const secretHash = configHash(await setSecret(sandbox, "1"));
    const env = [current, { name: "STAKATER_APP_SECRET", value: "stale" }];
    const spec = {
      ...deployment.spec,
      selector: { matchLabels: labels },
      template: { ...template, spec: { containers: [{ ...container, env }] } },
    };
    await sandbox.client.create(Deployment, { metadata, spec });
    await sandbox.run(deployments);
    expect(await envOf(sandbox)).toEqual([current, { name: "STAKATER_APP_SECRET", value: secretHash }]);
    expect(sandbox.writes).toHaveLength(2);
  }));

test("a workload that cannot be updated is retried, and does not hold up the others", () =>
  withSandbox(async (sandbox) => {
    const { client } = sandbox;
    const named = { ...app, annotations: { "configmap.reloader.stakater.com/reload": "a.*" } };
    await setConfig(sandbox, "1");
    await client.create(Deployment, deployment);
    await client.create(Rollout, { metadata: named, spec: { template: { spec: { containers: [] } } } });
    await sandbox.run(deployments, reloaderFor(Rollout));
    await sandbox.settle();
    await setConfig(sandbox, "2");
    expect(await envOf(sandbox)).toHaveLength(1);
    expect(sandbox.logs).toEqual([expect.stringContaining("has no container to reload")]);

    await client.patch(Rollout, app, { type: "merge", body: { spec: { template } } });
    await sandbox.settle();
    expect(JSON.stringify(await client.get(Rollout, app))).toContain("STAKATER_APP_CONFIGMAP");
  }));

test("converges whatever goes wrong, and never loses or repeats a Job", () =>
  checkConvergence({
    controllers: [deployments, jobs, cronJobs],
    pods: "pending",
    scenario: {
      async create(sandbox) {
        await setConfig(sandbox, "1");
        await sandbox.client.create(Deployment, deployment);
        await sandbox.client.create(Job, { metadata, spec: { ...jobSpec, suspend: true } });
        await sandbox.client.create(CronJob, {
          metadata,
          spec: { schedule: "0 0 31 2 *", jobTemplate: { spec: jobSpec } },
        });
      },
      change: (sandbox) => setConfig(sandbox, "2"),
    },
  }));

// A built-in kind has no CRD to make specs from, so the test gives the values.
test("ends the same by any way", () =>
  checkSpecs({
    controllers: [deployments],
    sample: [deployment, new ConfigMap({ metadata: app, data: { value: "1" } })],
    values: { "spec.template.spec.containers[].envFrom": [[], [{ configMapRef: app }]] },
    cases: 2,
  }));

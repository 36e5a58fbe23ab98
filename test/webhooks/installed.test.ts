import { once } from "node:events";
import https from "node:https";
import {
  ConfigMap,
  Deployment,
  MutatingWebhookConfiguration,
  Pod,
  Role,
  Secret,
  ValidatingWebhookConfiguration,
} from "kubewright/kinds";
import { defineAdmission } from "kubewright/webhooks";
import { expect, onTestFinished, test } from "vitest";
import { objectsOf } from "../../cli/deploy/manifests/component.js";
import { WebhookManifests } from "../../cli/deploy/manifests/webhook-manifests.js";
import { formatObjects } from "../../tooling/manifest/parse.js";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";
import { freshNamespace, kubectl, unique } from "../support/cluster.js";
import { deploymentSpec } from "../support/sandbox.js";
import { readiness, readinessRelay, routeToLoopback, startReplica } from "../support/webhook-replicas.js";

const podSpec = { containers: [{ name: "app", image: "app" }] };
const refusing = (kind, options) => defineAdmission(kind, { validate: (_, ctx) => ctx.deny("No."), ...options });

/** An operator that lives in the one namespace that it watches. */
async function operator() {
  const { client, namespace } = await freshNamespace();
  const name = unique("shop");
  const account = { name: `${name}-webhooks`, namespace };
  const relay = await readinessRelay();
  const config = { name, namespaces: [namespace], webhooks: { port: relay.port } };
  onTestFinished(async () => {
    for (const kind of [MutatingWebhookConfiguration, ValidatingWebhookConfiguration]) {
      await client.delete(kind, { name: account.name });
    }
  });
  /** Applies a release's manifests, and gives its Deployment instead of applying that. */
  async function release(allWebhooks, kinds = /./) {
    const component = new WebhookManifests({ config, allWebhooks }, namespace, []).component("webhooks", "image");
    const objects = objectsOf(component, config.namespaces);
    const isRouted = await client.get(Secret, account);
    const applied = objects.filter(
      ({ kind }) => kinds.test(kind) && kind !== "Deployment" && !(isRouted && kind === "Service"),
    );
    expect(await kubectl(["apply", "--server-side", "-f", "-"], { input: formatObjects(applied) })).toMatchObject({
      code: 0,
    });
    await routeToLoopback(client, account);
    return objects.find(({ kind }) => kind === "Deployment");
  }
  async function start(webhooks) {
    const options = { webhooks, webhookServer: { name, port: 0 } };
    const replica = await startReplica(client, sharedCluster().endpoint, account, options);
    await relay.add(replica);
    return replica;
  }
  /** Sends a review to a replica as a program at `localAddress` would. */
  async function post({ webhookPort: port }, path, request, localAddress) {
    const ca = atob((await client.get(Secret, account)).data["current.crt"]);
    const servername = `${account.name}.${namespace}.svc`;
    const options = { host: "127.0.0.1", port, path, method: "POST", ca, servername, localAddress, agent: false };
    const body = JSON.stringify({ request: { uid: "1", namespace, ...request } });
    const [reply] = await once(https.request(options).end(body), "response");
    return { code: reply.statusCode, text: (await reply.toArray()).join("") };
  }
  const outcome = (kind, object) => client.create(kind, object, { dryRun: true }).then(() => "admitted", String);
  return { client, namespace, account, release, start, post, outcome };
}

test("the operator's own objects get past its webhooks, and the rest of its namespace does not", async () => {
  const { client, release, start, outcome } = await operator();
  const webhooks = [Pod, Deployment, Secret].map((kind) => refusing(kind));
  const deployment = await release(webhooks);
  const { metadata, spec } = deployment.spec.template;
  const pod = (labels, itsSpec) => outcome(Pod, { metadata: { generateName: "a-", labels }, spec: itsSpec });
  await expect.poll(() => pod({}, podSpec)).toMatch("failed calling webhook");
  expect(await pod(metadata.labels, spec)).toBe("admitted");
  expect(await outcome(Deployment, deployment)).toBe("admitted");

  // A replica is ready only once it has written its Secret.
  await start(webhooks);
  await expect.poll(() => pod({}, podSpec)).toMatch("No.");
  expect(await pod(metadata.labels, podSpec)).toMatch("No.");
  expect(await outcome(Deployment, { metadata: deployment.metadata, spec: deploymentSpec() })).toMatch("No.");
  expect(await outcome(Secret, { metadata: { name: "other" } })).toMatch("No.");
  await client.create(Deployment, { ...deployment, spec: { ...deployment.spec, paused: true } });
  const scale = { type: "merge", subresource: "scale", body: { spec: { replicas: 3 } } };
  await client.patch(Deployment, deployment.metadata, scale);
});

test("a replica of the last release admits what a new webhook or a first mutate is asked about", async () => {
  const { client, namespace, release, start, outcome } = await operator();
  const validate = ({ data }, ctx) => data?.bad && ctx.deny("Bad.");
  const first = defineAdmission(ConfigMap, { validate });
  await release([first]);
  const old = await start([first]);
  const mutate = ({ metadata }) => void Object.assign(metadata, { labels: { seen: "yes" } });
  const next = [defineAdmission(ConfigMap, { mutate, validate }), refusing(Secret)];
  await release(next);

  const warnings = async (...args) => (await kubectl(["create", ...args, "-n", namespace, "--dry-run=server"])).stderr;
  await expect.poll(() => warnings("configmap", "a")).toMatch(/^Warning: A webhook was skipped[^\n]*\n$/);
  await expect.poll(() => warnings("secret", "generic", "a")).toMatch(/^Warning: A webhook was skipped[^\n]*\n$/);
  expect(await outcome(ConfigMap, { metadata: { name: "a" }, data: { bad: "yes" } })).toMatch("Bad.");

  await start(next);
  await old.stop();
  await expect.poll(() => outcome(Secret, { metadata: { name: "a" } })).toMatch("No.");
  const create = () => client.create(ConfigMap, { metadata: { name: "a" } }, { dryRun: true });
  await expect.poll(create).toMatchObject({ metadata: { labels: { seen: "yes" } } });
});

test("a new webhook is not called until it trusts the replicas, and one that was called goes on failing closed", async () => {
  const { client, account, release, start, outcome } = await operator();
  const [first, second] = [refusing(Pod), refusing(ConfigMap)];
  const write = () => outcome(ConfigMap, { metadata: { name: "a" } });
  await release([first]);
  await (await start([first])).stop();

  // With no replica, the moment before the caBundle lasts. The first webhook's new rule shows that the release is in force.
  await release([refusing(Secret, { name: "pod" }), second]);
  await expect.poll(() => outcome(Secret, { metadata: { name: "a" } })).toMatch("failed calling webhook");
  expect(await write()).toBe("admitted");

  const replica = await start([first, second]);
  await expect.poll(write).toMatch("No.");
  await release([first]);
  const trusted = async () => (await client.get(Role, { name: `${account.name}-trusted` })).rules[0].resourceNames;
  await expect.poll(trusted).not.toContain("configmap.validate.kubewright.dev");
  expect(await trusted()).toContain("pod.validate.kubewright.dev");

  // A replica that cannot list a new webhook goes on serving the others.
  const { rules } = await client.get(Role, account);
  const readOnly = rules.map((it) => (it.resources[0] === "roles" ? { ...it, verbs: ["get", "list", "watch"] } : it));
  await client.patch(Role, account, { type: "merge", body: { rules: readOnly } });
  await release([first, second], /WebhookConfiguration/);
  await expect.poll(() => replica.lines.join()).toMatch("cannot update");
  expect(await readiness(replica)).toBe("ok\n");
});

test("a scale is not sent to the webhooks while pods of 0.2.0 may be among them", async () => {
  const { client, account, release, start, outcome } = await operator();
  await client.create(Deployment, { metadata: { name: "a" }, spec: deploymentSpec() });
  const body = { spec: { replicas: 3 } };
  const scale = () =>
    client
      .patch(Deployment, { name: "a" }, { type: "merge", subresource: "scale", body, dryRun: true })
      .then(() => "admitted", String);
  const webhooks = [refusing(Deployment)];
  const deployment = await release(webhooks);
  const change = (spec) => client.patch(Deployment, account, { type: "merge", body: { spec } });
  const status = async () => (await client.get(Deployment, account)).status;
  // No pod becomes ready here, so a rolling update never ends.
  async function beginRollout(name) {
    await expect.poll(status).toMatchObject({ replicas: 2, updatedReplicas: 2 });
    const strategy = { ...deployment.spec.strategy, type: "RollingUpdate" };
    await change({ strategy, template: { metadata: { annotations: { name } } } });
    await expect.poll(status).toMatchObject({ replicas: 3, updatedReplicas: 1 });
  }
  await client.create(Deployment, deployment);
  await beginRollout("second");

  // A pod of 0.2.0 lists no entry, as if there were no replica.
  const create = () => outcome(Deployment, { metadata: { name: "b" }, spec: deploymentSpec() });
  await expect.poll(create).toMatch("failed calling webhook");
  expect(await scale()).toBe("admitted");
  await start(webhooks);
  await expect.poll(create).toMatch("No.");
  expect(await scale()).toBe("admitted");

  await change({ strategy: { type: "Recreate", rollingUpdate: null } });
  await expect.poll(scale).toMatch("No.");
  // Once listed, it holds through later rollouts.
  await beginRollout("third");
  await release([...webhooks, refusing(Secret)]);
  const trusted = async () => (await client.get(Role, { name: `${account.name}-trusted` })).rules[0].resourceNames;
  await expect.poll(trusted).toContain("secret.validate.kubewright.dev");
  expect(await scale()).toMatch("No.");
});

test.runIf(process.platform === "linux")(
  "a pod learns nothing that a webhook reads (needs Linux, for a second loopback address)",
  async () => {
    const { client, release, start, post } = await operator();
    const webhooks = [
      defineAdmission(Secret, {
        reads: [ConfigMap],
        validate: async (_, ctx) => ctx.warn((await ctx.get(ConfigMap, "settings")).data.note),
      }),
      defineAdmission(Deployment, { validate: ({ metadata }, ctx) => ctx.warn(metadata.annotations.note) }),
    ];
    const note = { note: "private" };
    await client.create(ConfigMap, { metadata: { name: "settings" }, data: note });
    const scaled = await client.create(Deployment, {
      metadata: { name: "a", annotations: note },
      spec: deploymentSpec(),
    });
    for (const [phase, podIP] of Object.entries({ Running: "127.0.0.71", Succeeded: "127.0.0.72" })) {
      const { metadata } = await client.create(Pod, { metadata: { generateName: "p" }, spec: podSpec });
      await client.patch(Pod, metadata, { type: "merge", subresource: "status", body: { status: { phase, podIP } } });
    }
    await release(webhooks);
    const replica = await start(webhooks);

    const create = { operation: "CREATE", object: new Secret({ metadata: { name: "a" } }) };
    const from = (address) => post(replica, "/validate/secret", create, address);
    expect(await from("127.0.0.71")).toEqual({ code: 403, text: expect.stringContaining("127.0.0.71 is a pod") });
    for (const address of ["127.0.0.72", "127.0.0.73"]) expect((await from(address)).text).toContain("private");

    const scale = async (uid) => {
      const object = { metadata: { name: "a", uid }, spec: { replicas: 2 } };
      const request = { operation: "UPDATE", subResource: "scale", name: "a", object, oldObject: object };
      return (await post(replica, "/validate/deployment", request, "127.0.0.71")).text;
    };
    expect(await scale("unknown")).not.toContain("private");
    expect(await scale(scaled.metadata.uid)).toContain("private");
  },
);

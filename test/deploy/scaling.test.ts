// What the commands make of `namespaceSelector` and `scaleOut`.
import { startOperator } from "kubewright";
import { Deployment, Lease, Namespace } from "kubewright/kinds";
import { expect, onTestFinished, test } from "vitest";
import { manifestsOf } from "../../cli/deploy/manifests/manifests.js";
import { microTimestamp } from "../../runtime/core/clock.js";
import { bucketsAnnotation } from "../../runtime/operator/election/bucket-claims.js";
import { scopeAnnotation } from "../../runtime/operator/election/claim.js";
import { scopeOf } from "../../runtime/operator/election/scope.js";
import { bucketOf } from "../../runtime/resource/buckets.js";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";
import { formatObjects } from "../../tooling/manifest/parse.js";
import { freshNamespace, kubectl, recordingLogger, unique } from "../support/cluster.js";
import { quiet } from "../support/compile.js";
import { CLI, kubewright } from "../support/files.js";
import { jarProject } from "../support/jar-project.js";
import { merge } from "../support/operators.js";
import { startNode } from "../support/processes.js";

test("preview, explain, dev and uninstall keep to the selected namespaces, and explain finds the bucket", async () => {
  const [{ client, namespace }, key] = [await freshNamespace(), unique("served")];
  const { root, Jar, release } = jarProject({
    controller: "owns: [ConfigMap], async reconcile(jar, ctx) { await ctx.apply(ConfigMap, {}); }",
    config: { namespaceSelector: key, scaleOut: {} },
  });
  await release("1.0.0");
  const input = (await kubewright(root, ["manifests"])).stdout;
  expect(await kubectl(["apply", "--server-side", "-f", "-"], { input })).toMatchObject({ code: 0 });
  onTestFinished(() => kubectl(["delete", "--wait=false", "-f", "-"], { input }));
  await expect.poll(() => client.apply(Jar, { metadata: { name: "a" } })).toBeDefined();
  const cluster = ["--kubeconfig", sharedCluster().kubeconfig, "--context", "kubewright"];
  async function say(...args) {
    const { stdout, stderr } = await kubewright(root, [...args, ...cluster]);
    return stdout + stderr;
  }
  const explain = () => say("explain", "jar/a", "--namespace", namespace);
  const uninstall = () => say("uninstall", "--delete-resources", "--dry-run");

  // A selector that matches nothing must not read as all namespaces.
  expect(await Promise.all([say("preview"), explain(), uninstall()])).toEqual([
    expect.stringContaining("0 resources"),
    expect.stringContaining(`its namespace is outside the namespaceSelector ${key}`),
    expect.stringMatching(/outside this operator's namespaces[^]*Jar .*\/a/),
  ]);

  const dev = startNode([CLI, "dev", ...cluster], { cwd: root });
  await dev.prints(/Running jar/);
  await merge(client, Namespace, namespace, { metadata: { labels: { [key]: "yes" } } });
  await dev.prints(/A namespace has joined[^]*apply ConfigMap a/);
  dev.child.kill("SIGINT");
  await dev.exited;

  const bucket = bucketOf((await client.get(Jar, { name: "a" })).metadata.uid, 2);
  async function replica(index, held) {
    const annotations = {
      ...scopeAnnotation({ ...scopeOf(Jar), buckets: 2 }, 0),
      ...bucketsAnnotation({ held: [held], taking: [] }),
    };
    const spec = { holderIdentity: `pod-${index}`, leaseDurationSeconds: 600, renewTime: microTimestamp(Date.now()) };
    await client.create(Lease, { metadata: { name: `kubewright-jar.replica-${index}`, annotations }, spec });
  }
  await replica(0, 1 - bucket);
  expect(await explain()).toContain(`no replica holds its bucket ${bucket}`);
  await replica(1, bucket);
  expect(await Promise.all([say("preview"), explain(), uninstall()])).toEqual([
    expect.stringContaining("1 resource"),
    expect.stringContaining(`pod-1 holds its bucket ${bucket}`),
    expect.stringContaining("Would delete Jar"),
  ]);
});

test("plain manifests that turn scaleOut on keep the replicas, and leave them to an autoscaler if told to", async () => {
  const { client } = await freshNamespace();
  const { name, namespace, release } = jarProject();
  const project = await release("1.0.0");
  const ref = { name: `${name}-jar`, namespace };
  async function apply(settings) {
    const manifests = await manifestsOf(
      { ...project, config: { ...project.config, ...settings } },
      { withCrds: false },
      quiet,
    );
    const input = formatObjects([...manifests.values()].flat());
    const { code } = await kubectl(["apply", "--server-side", "-f", "-"], { input });
    return { code, replicas: (await client.get(Deployment, ref)).spec.replicas };
  }
  await apply({});
  expect(await apply({ scaleOut: {} })).toEqual({ code: 0, replicas: 2 });
  await kubectl(["scale", `deployment/${ref.name}`, "-n", namespace, "--replicas=5"]);
  expect(await apply({ scaleOut: {} })).toEqual({ code: 1, replicas: 5 });
  expect(await apply({ scaleOut: {}, deployment: { replicas: "autoscaled" } })).toEqual({ code: 0, replicas: 5 });
});

test("a process that only serves webhooks asks for no Namespaces", async () => {
  const { client } = await freshNamespace();
  const requests = [];
  const send = (request) => Promise.reject(new Error(`Request ${requests.push(request)} was not expected.`));
  const operator = await startOperator({
    controllers: [],
    webhooks: [{ serve: async () => ({ problems: () => [], stop: async () => undefined }) }],
    webhookServer: { name: "shop" },
    namespaceSelector: "team",
    client: client.derive({}, { send }),
    logger: recordingLogger(),
    cacheSyncTimeoutMs: 5000,
  });
  await operator.stop();
  expect(requests).toEqual([]);
});

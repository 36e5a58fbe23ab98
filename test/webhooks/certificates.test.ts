import { X509Certificate } from "node:crypto";
import tls from "node:tls";
import { CustomResourceDefinition, Secret, ValidatingWebhookConfiguration } from "kubewright/kinds";
import { defineAdmission } from "kubewright/webhooks";
import { expect, onTestFinished, test } from "vitest";
import { readCrd } from "../../generator/crd/read-crd.js";
import { objectsOf } from "../../cli/deploy/manifests/component.js";
import { WebhookManifests } from "../../cli/deploy/manifests/webhook-manifests.js";
import { issueAuthority, issueLeaf } from "../../runtime/core/x509/issue.js";
import { formatObjects } from "../../tooling/manifest/parse.js";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";
import { withAuthorities } from "../../runtime/webhooks/certificates/authorities.js";
import { freshNamespace, kubectl, unique } from "../support/cluster.js";
import { quiet } from "../support/compile.js";
import { mustExec, scratch } from "../support/files.js";
import { lacks } from "../support/images.js";
import { versionedKind } from "../support/versions.js";
import { readiness, readinessRelay, routeToLoopback, startReplica } from "../support/webhook-replicas.js";

const DAY_MS = 24 * 3_600_000;
const decoded = (text = "") => Buffer.from(text, "base64").toString();

/** Applies what `manifests` gives for a kind with admission and conversion, but for the Deployment and cert-manager's objects. */
async function install(certificates = "self") {
  const { client, namespace } = await freshNamespace();
  const name = unique("shop");
  const { crd, V1, V2, conversion } = versionedKind(`${name}.kubewright.dev`);
  const admission = defineAdmission(V2, {
    mutate: ({ spec }) => void Object.assign(spec, { image: "mutated" }),
    validate: ({ spec }, ctx) => (spec.replicas > 5 ? ctx.invalid("spec.replicas", "Too many.") : undefined),
  });
  const webhooks = [admission, conversion];
  const relay = await readinessRelay();
  const own = readCrd(crd, "crd", quiet.warn);
  const manifests = new WebhookManifests(
    { config: { name, webhooks: { port: relay.port, certificates } }, allWebhooks: webhooks },
    namespace,
    [own],
  );
  const objects = objectsOf(manifests.component("webhooks", "image")).filter(
    (it) => it.kind !== "Deployment" && it.apiVersion !== "cert-manager.io/v1",
  );
  const apply = async (verb = ["apply", "--server-side"], kinds = /./) => {
    const input = formatObjects(
      [manifests.withConversion(own, crd), ...objects].filter(({ kind }) => kinds.test(kind)),
    );
    expect(await kubectl([...verb, "-f", "-"], { input })).toMatchObject({ code: 0 });
  };
  await apply();
  const account = { name: `${name}-webhooks`, namespace };
  await routeToLoopback(client, account);
  // A converter that has gone would keep every namespace from being deleted.
  onTestFinished(async () => {
    await client.patch(CustomResourceDefinition, crd.metadata, {
      type: "merge",
      body: { spec: { conversion: { strategy: "None", webhook: null } } },
    });
    await client.delete(CustomResourceDefinition, crd.metadata);
  });
  const start = (options = {}) =>
    startReplica(client, sharedCluster().endpoint, account, {
      ...options,
      webhooks,
      webhookServer: { name, port: 0, certificates, ...options.webhookServer },
    });
  const write = () => client.create(V2, { metadata: { generateName: "a" }, spec: { quota: 1 } });
  const works = () => expect.poll(() => write().then(({ spec }) => spec.image, String)).toBe("mutated");
  const secret = async () => (await client.get(Secret, account)).data ?? {};
  const bundle = async () =>
    decoded((await client.get(ValidatingWebhookConfiguration, account)).webhooks[0].clientConfig.caBundle);
  return { client, account, relay, V1, apply, start, write, works, secret, bundle };
}

function leafOf({ webhookPort }, ca, { name, namespace }) {
  return new Promise((resolve, reject) => {
    const socket = tls.connect(
      { host: "127.0.0.1", port: webhookPort, ca, servername: `${name}.${namespace}.svc` },
      () => {
        resolve(socket.getPeerX509Certificate());
        socket.destroy();
      },
    );
    socket.on("error", reject);
  });
}

test("two replicas start from an empty Secret, and neither a rotation nor a rollout fails a write", async () => {
  const { client, account, relay, V1, start, write, works, secret, bundle } = await install();
  const options = { gracePeriodMs: 4000, webhookServer: { rotation: { trustMs: 2000, overlapMs: 3000 } } };
  const first = await Promise.all([start(options), start(options)]);
  await Promise.all(first.map(relay.add));
  await works();
  expect(first.flatMap(({ lines }) => lines)).toEqual([expect.stringMatching(/^info Wrote the webhooks' CA/)]);
  await expect(client.create(V1, { metadata: { name: "big" }, spec: { size: 6 } })).rejects.toThrow(
    "spec.replicas: Too many.",
  );

  const writer = { isOn: true, cuts: true, count: 0, failures: [] };
  const writing = (async () => {
    for (; writer.isOn; writer.count++) {
      await write().catch((error) => writer.failures.push(String(error)));
      if (writer.cuts && writer.count % 3 === 0) await relay.cut();
    }
  })();
  const before = (await secret())["current.crt"];
  await client.patch(Secret, account, {
    type: "merge",
    body: { metadata: { annotations: { "kubewright.dev/rotate-ca": "" } } },
  });
  await expect.poll(async () => (await secret())["current.crt"]).not.toBe(before);
  const after = decoded((await secret())["current.crt"]);
  await expect.poll(bundle).toBe(after);
  expect(Object.keys(await secret())).toEqual(["current.crt", "current.key"]);
  for (const replica of first) {
    expect((await leafOf(replica, after, account)).issuer).toBe(new X509Certificate(after).subject);
  }

  // From here connections are pooled, as in a cluster, and only the drain moves them.
  writer.cuts = false;
  for (const old of first) {
    await relay.add(await start({ ...options, gracePeriodMs: 0 }));
    await old.stop();
  }
  const countAtEnd = writer.count;
  await expect.poll(() => writer.count).toBeGreaterThan(countAtEnd + 5);
  writer.isOn = false;
  await writing;
  expect(writer.failures).toEqual([]);
  expect(first.flatMap(({ lines }) => lines).join()).not.toMatch(/error|PRIVATE KEY/);
});

test("a wiped bundle, an emptied Secret and a deleted one all keep the CA, and a restored one is taken up", async () => {
  const { client, account, relay, apply, start, works, secret, bundle } = await install();
  const replica = await start();
  await relay.add(replica);
  const original = await secret();

  await apply(["replace"], /WebhookConfiguration|Secret/);
  await expect.poll(secret).toEqual(original);
  await expect.poll(bundle).toBe(decoded(original["current.crt"]));

  await client.delete(Secret, account);
  await expect.poll(() => replica.lines.join()).toMatch("does not exist. Apply the manifests again.");
  expect(await readiness(replica)).toBe("ok\n");
  expect(await readiness(await start())).toMatch("no certificate yet");
  await apply(undefined, /Secret/);
  // Either replica may win, and the first one's certificate stays trusted.
  await expect.poll(async () => Object.values(await secret())).toContain(original["current.crt"]);

  const restored = issueAuthority({ nowMs: Date.now(), lifetimeMs: 1000 * DAY_MS });
  await client.replace(Secret, { metadata: account, data: withAuthorities({}, { current: restored }) });
  await expect
    .poll(() => leafOf(replica, restored.cert, account).then(() => "signed by it", String))
    .toBe("signed by it");
  expect((await bundle()).match(/BEGIN CERTIFICATE/g)).toHaveLength(2);
  await relay.cut();
  await works();
});

test("a CA near its end is replaced with no one asking", async () => {
  const { client, account, start, secret } = await install();
  const current = issueAuthority({ nowMs: Date.now(), lifetimeMs: 300 * DAY_MS });
  await client.replace(Secret, { metadata: account, data: withAuthorities({}, { current }) });
  const replica = await start();
  await expect.poll(async () => Object.keys(await secret())).toContain("next.crt");
  const metrics = await (await fetch(`http://127.0.0.1:${replica.port}/metrics`)).text();
  expect(metrics).toContain(
    `kubewright_webhook_ca_expiry_timestamp_seconds ${Date.parse(new X509Certificate(current.cert).validTo) / 1000}`,
  );
});

test("with cert-manager, a replica waits for the Secret and follows its renewals", async () => {
  const { client, account, start } = await install("cert-manager");
  const replica = await start();
  expect(await readiness(replica)).toMatch("has no valid certificate");
  const validity = { nowMs: Date.now(), lifetimeMs: DAY_MS };
  const authority = issueAuthority(validity);
  for (const round of ["first", "renewed"]) {
    const { cert, key } = issueLeaf(authority, [`${account.name}.${account.namespace}.svc`], validity);
    await client.apply(Secret, { metadata: account, stringData: { "tls.crt": cert, "tls.key": key } });
    await expect
      .poll(() => leafOf(replica, authority.cert, account).then(String, String), { message: round })
      .toBe(cert);
  }
  expect(await readiness(replica)).toBe("ok\n");
});

test.skipIf(lacks("openssl")).each([2030, 2049, 2060])("openssl verifies a leaf issued in %i", async (year) => {
  const validity = { nowMs: Date.UTC(year, 11, 31), lifetimeMs: 3650 * DAY_MS };
  const authority = issueAuthority(validity);
  const cwd = scratch({
    "ca.pem": authority.cert,
    "leaf.pem": issueLeaf(authority, ["a.b.svc", "127.0.0.1"], validity).cert,
  });
  const checks = `-x509_strict -purpose sslserver -verify_hostname a.b.svc -verify_ip 127.0.0.1 -attime ${validity.nowMs / 1000}`;
  expect(await mustExec("openssl", ["verify", ...checks.split(" "), "-CAfile", "ca.pem", "leaf.pem"], { cwd })).toBe(
    "leaf.pem: OK\n",
  );
});

import fs from "node:fs";
import { join } from "node:path";
import { createClient } from "kubewright";
import { Namespace } from "kubewright/kinds";
import { startTestCluster } from "kubewright/testing";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { clientFor } from "../../runtime/client/create-client.js";
import { findCluster } from "../../runtime/client/auth/find-cluster.js";
import { connect, freshNamespace, recordingLogger, relayTo } from "../support/cluster.js";
import { mustExec, scratch, writeFiles } from "../support/files.js";
import { churn, expectCaughtUp, observe, seed } from "../support/observed.js";

// These tests restart the API server, so they have one of their own.
let cluster, plane, pki;
beforeAll(async () => {
  pki = scratch();
  const subject = "/O=system:masters/CN=tester";
  await mustExec(
    "openssl",
    ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", subject, "-keyout", "key.pem", "-out", "cert.pem"],
    { cwd: pki },
  );
  cluster = await startTestCluster({ apiServerFlags: [`--client-ca-file=${pki}/cert.pem`] });
  plane = cluster.controlPlane;
  await plane.processes.kill("kube-controller-manager");
});
afterAll(() => cluster.stop());

const kill = () => plane.processes.kill("kube-apiserver");

test("a client certificate from a kubeconfig", async () => {
  const config = JSON.parse(fs.readFileSync(cluster.kubeconfig, "utf8"));
  config.users[0].user = { "client-certificate": "cert.pem", "client-key": "key.pem" };
  writeFiles(pki, { config: JSON.stringify(config) });
  const client = await createClient({ kubeconfig: join(pki, "config") });
  onTestFinished(() => client.close());
  expect(await client.get(Namespace, { name: "default" })).toBeDefined();
});

test("the API server is killed and restarted, or starts late", async () => {
  const { client: admin, endpoint } = await freshNamespace(plane.endpoint);
  await seed(admin);
  const relayed = { ...endpoint, server: (await relayTo(endpoint.server)).server };
  const early = observe(connect(relayed));
  await early.watching();
  await kill();
  const late = [observe(connect(relayed)), observe(connect(endpoint))];
  await expect.poll(() => late[1].informer.failure?.message).toMatch(/Cannot list and watch configmaps.*ECONNREFUSED/);
  await plane.startApiServer();
  await Promise.all(late.map(({ initialized }) => initialized));
  await churn(admin);
  for (const seen of [early, ...late]) await expectCaughtUp(admin, seen);
});

test("an expired resourceVersion, with a delete and a re-create in the gap", async () => {
  const { client: admin, endpoint } = await freshNamespace(plane.endpoint);
  await seed(admin);
  const relay = await relayTo(endpoint.server);
  const seen = observe(connect({ ...endpoint, server: relay.server }));
  await seen.watching();
  relay.refusing = true;
  relay.cut();
  await churn(admin);
  // A restarted server has no history from before its start.
  await kill();
  await plane.startApiServer();
  relay.refusing = false;
  await expectCaughtUp(admin, seen);
  expect(seen.lists).toBe(2);
  expect(seen.events.slice(3)).toEqual([
    "tombstone gone",
    "update changed",
    "add new",
    "tombstone reborn",
    "add reborn",
  ]);
});

test("a pod's token and CA rotate", async () => {
  const { client: admin, endpoint, namespace } = await freshNamespace(plane.endpoint);
  await seed(admin);
  const account = scratch({ token: endpoint.token, "ca.crt": endpoint.tls.ca, namespace });
  const port = new URL((await relayTo(endpoint.server)).server).port;
  const env = {
    KUBERNETES_SERVICE_HOST: "127.0.0.1",
    KUBERNETES_SERVICE_PORT: port,
    KUBEWRIGHT_SERVICE_ACCOUNT_DIR: account,
  };
  const client = clientFor(await findCluster({}, env), { logger: recordingLogger() });
  onTestFinished(() => client.close());
  const seen = observe(client);
  await seen.watching();

  await kill();
  fs.rmSync(join(plane.processes.folder, "certs"), { recursive: true });
  plane.rotateToken();
  await plane.startApiServer();
  const renewed = { ...plane.endpoint, namespace };
  expect([renewed.token, renewed.tls.ca]).not.toContain(endpoint.token);
  await churn(connect(renewed));
  writeFiles(account, { token: renewed.token, "ca.crt": renewed.tls.ca });
  await expectCaughtUp(connect(renewed), seen);
});

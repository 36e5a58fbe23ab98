// Replicas of a project's webhooks, behind a stand-in for their Service.
import { once } from "node:events";
import net from "node:net";
import { startOperator } from "kubewright";
import { Service } from "kubewright/kinds";
import { expect, onTestFinished } from "vitest";
import { requestToken } from "../../tooling/control-plane/service-account.js";
import { connect, recordingLogger } from "./cluster.js";

/** Nothing routes a Service's address here. The API server follows an ExternalName, and still checks for the Service's name. */
export function routeToLoopback(client, { name, namespace }) {
  const spec = {
    type: "ExternalName",
    externalName: "localhost",
    clusterIP: null,
    clusterIPs: null,
    ipFamilies: null,
    ipFamilyPolicy: null,
  };
  return client.patch(Service, { name, namespace }, { type: "merge", body: { spec } });
}

export async function readiness({ port }) {
  const reply = await fetch(`http://127.0.0.1:${port}/readyz`).catch(() => undefined);
  return reply?.text() ?? "down";
}

/** Gives each new connection to the next replica that was ready when it was last probed, as a Service does. */
export async function readinessRelay() {
  const replicas = [];
  const links = new Set();
  let ready = [];
  let turn = 0;
  const probing = setInterval(async () => {
    const answers = await Promise.all(replicas.map(readiness));
    ready = replicas.filter((_, index) => answers[index] === "ok\n");
  }, 100);
  const server = net.createServer((near) => {
    const replica = ready[turn++ % ready.length];
    if (!replica) return near.destroy();
    const link = [near.setNoDelay(), net.connect(replica.webhookPort, "127.0.0.1").setNoDelay()];
    links.add(link);
    for (const socket of link) socket.on("error", () => link.forEach((end) => end.destroy()));
    near
      .on("close", () => links.delete(link))
      .pipe(link[1])
      .pipe(near);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  /** A pooled connection would hide a leaf that is not trusted. Resolves once the API server has hung up too. */
  const cut = () =>
    Promise.all(
      [...links].map(([near, far]) => {
        far.unpipe().destroy();
        return new Promise((resolve) => near.unpipe().resume().end().on("close", resolve));
      }),
    );
  onTestFinished(() => {
    clearInterval(probing);
    server.close();
    for (const socket of [...links].flat()) socket.destroy();
  });
  const add = async (replica) => {
    replicas.push(replica);
    await expect.poll(() => ready.includes(replica) || readiness(replica)).toBe(true);
  };
  return { port: server.address().port, add, cut };
}

/** One replica, under the account that the manifests made. */
export async function startReplica(admin, endpoint, account, options) {
  const logger = recordingLogger();
  const client = connect({ ...endpoint, token: await requestToken(admin, account), namespace: account.namespace });
  const operator = await startOperator({
    controllers: [],
    client,
    logger,
    port: 0,
    host: "127.0.0.1",
    gracePeriodMs: 0,
    ...options,
  });
  onTestFinished(() => operator.stop());
  return Object.assign(operator, { lines: logger.lines });
}

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import net from "node:net";
import { Namespace } from "kubewright/kinds";
import { onTestFinished } from "vitest";
import { formatLine } from "../../runtime/core/log-format.js";
import { loggerFrom } from "../../runtime/core/logger.js";
import { findBinaries } from "../../tooling/control-plane/binaries.js";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";
import { connectTo } from "../../tooling/control-plane/endpoint.js";
import { exec, scratch } from "./files.js";

export const unique = (prefix) => `${prefix}-${randomBytes(4).toString("hex")}`;

export function recordingLogger() {
  const lines = [];
  return Object.assign(
    loggerFrom((level, message, fields) => lines.push(`${level} ${formatLine(message, fields)}`)),
    { lines },
  );
}

/** A client that is closed when the test ends. */
export function connect(endpoint, options) {
  const client = connectTo(endpoint, { logger: recordingLogger(), ...options });
  onTestFinished(() => client.close());
  return client;
}

/** A client with every permission, in a new namespace. */
export async function freshNamespace(base = sharedCluster().endpoint, options = {}) {
  const endpoint = { ...base, namespace: unique("ns") };
  const client = connect(endpoint, options);
  await client.create(Namespace, { metadata: { name: endpoint.namespace } });
  return { client, endpoint, namespace: endpoint.namespace };
}

export async function kubectl(args, options, kubeconfig = sharedCluster().kubeconfig) {
  const binaries = await findBinaries(process.env, () => undefined);
  return exec(
    binaries.kubectl,
    ["--kubeconfig", kubeconfig, "--cache-dir", ".scratch/tests/kubectl", ...args],
    options,
  );
}

/** Passes bytes between clients and a real server, and can stop doing so. */
export async function relayTo(server) {
  const links = new Set();
  const relay = {
    connections: 0,
    refusing: false,
    /** Resets every open connection. */
    cut: () => links.forEach((link) => link.forEach((socket) => socket.destroy())),
    /** Keeps the open connections open, and drops all that they carry. */
    silence: () => links.forEach((link) => link.forEach((socket) => socket.unpipe().resume())),
  };
  const listener = net.createServer((near) => {
    if (relay.refusing) return near.destroy();
    relay.connections++;
    const link = [near.setNoDelay(), net.connect(Number(new URL(server).port), "127.0.0.1").setNoDelay()];
    links.add(link);
    for (const socket of link) {
      socket.on("error", () => undefined).on("close", () => link.forEach((end) => end.destroy()));
    }
    near.pipe(link[1]).pipe(near);
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    listener.close();
    relay.cut();
  });
  return Object.assign(relay, { server: `https://127.0.0.1:${listener.address().port}` });
}

/** The environment of a pod that has this endpoint's token. */
export function podEnvironment({ server, token, tls, namespace }) {
  const account = scratch({ token, "ca.crt": tls.ca, namespace });
  return {
    KUBECONFIG: "",
    KUBERNETES_SERVICE_HOST: "127.0.0.1",
    KUBERNETES_SERVICE_PORT: new URL(server).port,
    KUBEWRIGHT_SERVICE_ACCOUNT_DIR: account,
  };
}

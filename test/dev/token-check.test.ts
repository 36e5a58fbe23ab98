import https from "node:https";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { DevCluster } from "../../cli/dev/dev-cluster.js";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";
import { kubeconfigFor } from "../../tooling/control-plane/endpoint.js";
import { scratch } from "../support/files.js";
import { lacks } from "../support/images.js";
import { serveTls } from "../support/tls.js";

/** A front to the real server that answers `refusal`, if there is one, to any token but the admin's. */
async function devBehindFront(refusal) {
  const real = sharedCluster().endpoint;
  const forward = (request, response) => {
    const { method, url, headers } = request;
    if (refusal && headers.authorization !== `Bearer ${real.token}`) return response.writeHead(refusal).end("who?");
    const onward = https.request(real.server + url, { method, headers, ...real.tls }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    request.pipe(onward);
  };
  const { endpoint } = await serveTls(forward, { ALPNCallback: () => "http/1.1" });
  const kubeconfig = join(scratch({ config: kubeconfigFor({ ...endpoint, token: real.token }) }), "config");
  const dev = await DevCluster.open({ own: [], read: [] }, { context: "kubewright", kubeconfig });
  onTestFinished(() => dev.close());
  return () => dev.endpointFor("shop", { watched: [], cluster: [], own: [], fallback: [] });
}

test.skipIf(lacks("openssl")).each([401, 403, 302])("dev explains a front that answers %i to a token", async (code) => {
  await expect((await devBehindFront(code))()).rejects.toThrow(
    new RegExp(`refused a ServiceAccount's token.*${code}: who.*kubewright run --context`, "s"),
  );
});

test.skipIf(lacks("openssl"))("dev works through a front that passes tokens on", async () => {
  await expect((await devBehindFront())()).resolves.toHaveProperty("token");
});

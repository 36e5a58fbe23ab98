import { once } from "node:events";
import fs from "node:fs";
import http2 from "node:http2";
import net from "node:net";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { createInformer } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { expect, onTestFinished, test, vi } from "vitest";
import { proxyFor } from "../../runtime/client/transport/proxy.js";
import { LineSplitter } from "../../runtime/client/transport/lines.js";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";
import { connect, freshNamespace, relayTo } from "../support/cluster.js";
import { serve } from "../support/servers.js";

const a = { name: "a" };

test("watch framing survives a split at any byte", () => {
  const line = fc.string({ unit: "grapheme", minLength: 1 }).map((text) => JSON.stringify({ text }));
  fc.assert(
    fc.property(fc.array(line), fc.array(fc.nat()), (lines, cuts) => {
      const bytes = Buffer.from(lines.map((text) => `${text}\n`).join(""));
      const everyByte = [...bytes.keys()];
      for (const points of [cuts.map((cut) => cut % (bytes.length + 1)).sort((x, y) => x - y), everyByte]) {
        const splitter = new LineSplitter();
        expect([0, ...points].flatMap((start, index) => splitter.push(bytes.subarray(start, points[index])))).toEqual(
          lines,
        );
        expect(splitter.midLine).toBe(false);
      }
    }),
    { seed: 1 },
  );
});

test("a request on a silent connection times out, and can be aborted", async () => {
  const { endpoint } = await freshNamespace();
  const relay = await relayTo(endpoint.server);
  const client = connect({ ...endpoint, server: relay.server });
  await client.get(ConfigMap, a);
  relay.silence();
  await expect(client.get(ConfigMap, a, { signal: AbortSignal.timeout(10) })).rejects.toMatchObject({
    name: "TimeoutError",
  });
  await expect(client.get(ConfigMap, a, { timeoutMs: 50 })).rejects.toThrow("got no answer within 50 ms");
  // The next request does not trust that connection again.
  expect([await client.get(ConfigMap, a), relay.connections]).toEqual([undefined, 2]);
});

/** A real server cannot be made to send GOAWAY or drop HTTP/2 on cue. This one borrows its certificate. */
async function tlsServer(options) {
  const { kubeconfig, endpoint } = sharedCluster();
  const key = fs.readFileSync(join(dirname(kubeconfig), "certs/apiserver.key"));
  const server = http2.createSecureServer({ key, cert: endpoint.tls.ca, ...options });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { server, client: connect({ ...endpoint, server: `https://127.0.0.1:${server.address().port}` }) };
}

test("after GOAWAY the open request finishes, and new ones take a new connection", async () => {
  const { server, client } = await tlsServer();
  const sessions = [];
  let held;
  server.on("session", (session) => sessions.push(session));
  server.on("request", (request, response) => {
    if (held) return response.end(`{"session":${sessions.indexOf(request.stream.session)}}`);
    request.stream.session.goaway(0, request.stream.id);
    held = response;
  });
  const first = client.get(ConfigMap, a);
  await expect.poll(() => held).toBeDefined();
  expect(await client.create(ConfigMap, { metadata: a })).toEqual({ session: 1 });
  held.end('{"session":0}');
  expect(await first).toEqual({ session: 0 });
});

test("a refused stream is sent again, but a write that may have landed is not", async () => {
  const { server, client } = await tlsServer();
  const codes = [http2.constants.NGHTTP2_REFUSED_STREAM, http2.constants.NGHTTP2_INTERNAL_ERROR, 0];
  server.on("stream", (stream) => stream.on("error", () => undefined).close(codes.shift()));
  await expect(client.create(ConfigMap, { metadata: a })).rejects.toMatchObject({ name: "NetworkError" });
  expect(codes).toEqual([0]);
});

test("a TLS server without HTTP/2 is spoken to in HTTP/1.1", async () => {
  const { server, client } = await tlsServer({ allowHTTP1: true, ALPNCallback: () => "http/1.1" });
  server.on("request", (request, response) => response.end(JSON.stringify({ version: request.httpVersion })));
  expect(await client.get(ConfigMap, a)).toEqual({ version: "1.1" });
});

test("plain HTTP, as kubectl proxy speaks it, keeps its connection and any path prefix", async () => {
  const { server, url, requests } = await serve((_, response) => response.end("{}"));
  let connections = 0;
  server.on("connection", () => connections++);
  const client = connect({ server: `${url}/k8s/one/`, tls: {}, token: "t", namespace: "ns" });
  for (let n = 0; n < 20; n++) await client.create(ConfigMap, { metadata: a });
  expect([connections, requests[0].url]).toEqual([
    1,
    "/k8s/one/api/v1/namespaces/ns/configmaps?fieldManager=kubewright",
  ]);
});

test("a proxy tunnels requests and watches to the real server", async () => {
  const { endpoint, namespace } = await freshNamespace();
  const { server, url } = await serve(() => undefined);
  const tunnels = [];
  server.on("connect", (request, near) => {
    tunnels.push([request.url, request.headers["proxy-authorization"]]);
    const far = net.connect(Number(new URL(endpoint.server).port), "127.0.0.1", () =>
      near.write("HTTP/1.1 200 OK\r\n\r\n"),
    );
    for (const socket of [near, far]) socket.on("error", () => undefined);
    near.pipe(far).pipe(near);
  });
  const client = connect({ ...endpoint, proxyUrl: url.replace("//", "//me:pw@") });
  for (let n = 0; n < 5; n++) await client.get(ConfigMap, a);
  expect(tunnels).toEqual([[new URL(endpoint.server).host, `Basic ${btoa("me:pw")}`]]);

  const informer = createInformer(client, ConfigMap, { namespace });
  const { initialized, stop } = informer.run();
  await initialized;
  await client.create(ConfigMap, { metadata: a });
  await expect.poll(() => informer.store.size).toBe(1);
  await stop();
});

test("HTTPS_PROXY and NO_PROXY choose the proxy, and proxy-url overrides both", () => {
  vi.stubEnv("https_proxy", undefined).stubEnv("no_proxy", undefined);
  vi.stubEnv("HTTPS_PROXY", "http://proxy.invalid:1").stubEnv("NO_PROXY", ".inside.invalid, 10.96.0.0/12");
  onTestFinished(() => void vi.unstubAllEnvs());
  const chosen = (host, proxyUrl) => proxyFor({ server: new URL(`https://${host}`), proxyUrl });
  expect(["api.invalid", "10.1.0.1"].map((host) => chosen(host))).toEqual([
    "http://proxy.invalid:1",
    "http://proxy.invalid:1",
  ]);
  expect(["api.inside.invalid", "127.0.0.1", "10.96.0.1"].map((host) => chosen(host))).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
  expect(chosen("api.inside.invalid", "http://mine.invalid")).toBe("http://mine.invalid");
});

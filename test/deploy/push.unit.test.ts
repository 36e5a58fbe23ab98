import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import https from "node:https";
import net from "node:net";
import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { podmanLogin } from "../../cli/deploy/image/docker-credentials.js";
import { assertHosts } from "../../cli/deploy/image/insecure-hosts.js";
import { blobOf, descriptorOf, digestOf, jsonBlob, MEDIA } from "../../cli/deploy/image/model.js";
import { parseReference } from "../../cli/deploy/image/reference.js";
import { Repository } from "../../cli/deploy/image/repository.js";
import { freePort } from "../../tooling/control-plane/control-plane.js";
import { ManualClock } from "../support/clock.js";
import { mustExec, scratch } from "../support/files.js";
import { forwardProxy } from "../support/forward-proxy.js";
import { lacks } from "../support/images.js";
import { serve } from "../support/servers.js";

const CONTENT = Buffer.from("content");
const DIGEST = digestOf(CONTENT);
const content = (_, response) => response.end(CONTENT);
const portOf = ({ server }) => server.address().port;
const logins = (auths) =>
  JSON.stringify({ auths: Object.fromEntries(Object.entries(auths).map(([key, it]) => [key, { auth: btoa(it) }])) });

let certificates;
beforeAll(async () => {
  certificates = scratch();
  const command =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert -subj /CN=registry.test " +
    "-addext subjectAltName=DNS:registry.test";
  await mustExec("openssl", command.split(" "), { cwd: certificates });
});

async function serveTls(answer) {
  const [key, cert] = ["key", "cert"].map((name) => fs.readFileSync(join(certificates, name)));
  const requests = [];
  const server = https.createServer({ key, cert }, (request, response) => {
    requests.push(request.url);
    answer(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { server, requests };
}

/** A repository with only the test's logins. Its waits are recorded, and end at once. */
function open(host, { env, insecure, login } = {}) {
  const waits = [];
  const clock = new ManualClock();
  clock.setTimer = (delayMs, callback) => {
    waits.push(delayMs);
    setImmediate(callback);
    return () => undefined;
  };
  const home = scratch(login && { "containers/auth.json": logins({ [host]: login }) });
  const options = { env: { HOME: home, XDG_RUNTIME_DIR: home, SSL_CERT_DIR: home, ...env }, insecure, clock };
  const repository = new Repository(parseReference(`${host}/team/app`), options);
  return { repository, waits, read: () => repository.blob(DIGEST) };
}
const at = (server, options) => open(`127.0.0.1:${portOf(server)}`, options);

function imageOf(bytes) {
  const layer = blobOf(MEDIA.layer, bytes);
  const config = jsonBlob(MEDIA.config, {});
  const manifest = jsonBlob(MEDIA.manifest, {
    schemaVersion: 2,
    mediaType: MEDIA.manifest,
    config: descriptorOf(config),
    layers: [descriptorOf(layer)],
  });
  return { root: manifest, platforms: [{ manifest, config, layers: [layer] }] };
}
const push = ({ repository }, bytes = CONTENT) => repository.push(imageOf(bytes), "v1", () => undefined);

test.skipIf(lacks("docker-registry"))("a connection that drops within a layer starts that upload again", async () => {
  const port = await freePort();
  const storage = { filesystem: { rootdirectory: scratch() } };
  const config = JSON.stringify({ version: "0.1", http: { addr: `127.0.0.1:${port}` }, storage });
  const registry = spawn("docker-registry", ["serve", join(scratch({ config }), "config")], { stdio: "ignore" });
  onTestFinished(() => void registry.kill());
  await expect.poll(async () => (await fetch(`http://127.0.0.1:${port}/v2/`)).status).toBe(200);

  let sent = "";
  let hasDropped = false;
  const server = net.createServer((client) => {
    const upstream = net.connect(port, "127.0.0.1");
    upstream.on("error", () => client.destroy()).pipe(client);
    client.on("error", () => undefined).on("close", () => upstream.end());
    client.on("data", (chunk) => {
      sent += chunk.toString("latin1");
      upstream.write(chunk);
      if (hasDropped || sent.length < 300_000) return;
      hasDropped = true;
      client.destroy();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());

  const layer = randomBytes(1_000_000);
  const opened = at({ server });
  expect(await push(opened, layer)).toEqual({ sent: 2, present: 0 });
  const steps = [...sent.matchAll(/(POST|PUT) \/v2\/team\/app\/blobs/g)].map(([, method]) => method);
  expect(steps).toEqual(["POST", "PUT", "POST", "PUT", "POST", "PUT"]);
  expect(digestOf(await opened.repository.blob(digestOf(layer)))).toBe(digestOf(layer));
});

test("an upload that always breaks off fails after five tries", async () => {
  const registry = await serve(({ method }, response) =>
    method === "PUT"
      ? response.destroy()
      : response.writeHead(method === "POST" ? 202 : 404, { location: "/up" }).end(),
  );
  await expect(push(at(registry))).rejects.toThrow("Cannot reach 127.0.0.1");
  expect(registry.requests.map(({ method }) => method).join(" ")).toBe("HEAD POST PUT ".repeat(5).trim());
});

test("a 429 waits as Retry-After says, in seconds or until a date", async () => {
  const asked = ["7", new Date(new ManualClock().now() + 40_000).toUTCString(), "soon"];
  const registry = await serve((request, response) =>
    asked.length > 0 ? response.writeHead(429, { "retry-after": asked.shift() }).end() : content(request, response),
  );
  const { read, waits } = at(registry);
  expect(await read()).toEqual(CONTENT);
  expect(waits).toEqual([7000, 40_000, 2700]);
});

test.each([
  [
    429,
    { "retry-after": "3600" },
    '{"errors":[{"message":"pull limit"}]}',
    "429 pull limit (Retry-After: 3600). Try",
    1,
  ],
  [429, {}, "slow\u001b down\n", "429 slow down. Try again later.", 6],
  [503, {}, "<html><title>Read-only mode</title></html>", "503 Read-only mode. Try", 3],
  [403, {}, '{"errors":[{"code":"DENIED","detail":"over quota"}]}', "403 DENIED: over quota. Log in", 1],
])("the reason of a %i is shown: %j %j", async (code, headers, body, message, tries) => {
  const registry = await serve((_, response) => response.writeHead(code, headers).end(body));
  await expect(at(registry).read()).rejects.toThrow(`the registry answered ${message}`);
  expect(registry.requests).toHaveLength(tries);
});

test("a push to an unknown repository says that it may have to be made", async () => {
  const registry = await serve((_, response) => response.writeHead(404).end('{"errors":[{"code":"NAME_UNKNOWN"}]}'));
  await expect(push(at(registry))).rejects.toThrow("404 NAME_UNKNOWN. Some registries need the repository to be made");
});

const challenging = (realm) => (request, response) =>
  request.headers.authorization === "Bearer granted"
    ? content(request, response)
    : response.writeHead(401, { "www-authenticate": `Bearer realm="${realm}"` }).end();

test("the token service's reason is shown, without the login from auth.json that it echoes", async () => {
  const realm = await serve(({ headers }, response) =>
    response.writeHead(401).end(JSON.stringify({ details: `hunter2 has expired (${headers.authorization})` })),
  );
  await expect(at(await serve(challenging(realm.url)), { login: "me:hunter2" }).read()).rejects.toThrow(
    `the token service at 127.0.0.1:${portOf(realm)} gave no token, and answered 401 [hidden] has expired (Basic [hidden])`,
  );
  expect(realm.requests[0].headers.authorization).toBe(`Basic ${btoa("me:hunter2")}`);
});

test("auth.json is looked for as Podman does, and the narrowest login wins", async () => {
  const home = scratch({
    "run/containers/auth.json": logins({ "a.io/other": "other:x", "a.io/team": "team:x", "b.io/other": "other:x" }),
    ".config/containers/auth.json": logins({ "a.io": "home:x", "https://index.docker.io/v1/": "hub:x" }),
    named: logins({ "a.io": "named:x", "a.io/team/app": "app:x" }),
  });
  const user = async (host, path, env) =>
    (await podmanLogin(host, path, { HOME: home, XDG_RUNTIME_DIR: join(home, "run"), ...env }))?.username;
  expect(await user("a.io", "team/app")).toBe("team");
  expect(await user("a.io", "teams/app")).toBe("home");
  expect(await user("b.io", "team/app")).toBeUndefined();
  expect(await user("docker.io", "team/app")).toBe("hub");
  expect(await user("a.io", "team/app", { REGISTRY_AUTH_FILE: join(home, "named") })).toBe("app");
});

test.each([
  ["127.0.0.1", "TLS", serveTls],
  ["kind.localhost", "TLS", serveTls],
  ["kind.localhost", "plain HTTP", serve],
])("%s is reached in %s with no flag, and past the proxy", async (name, _, start) => {
  const proxy = await forwardProxy();
  expect(await open(`${name}:${portOf(await start(content))}`, { env: proxy.env }).read()).toEqual(CONTENT);
  expect([...proxy.tunnels, ...proxy.requests]).toEqual([]);
});

test("a registry with a trusted certificate is reached through HTTPS_PROXY", async () => {
  const proxy = await forwardProxy();
  const host = `registry.test:${portOf(await serveTls(content))}`;
  const env = { ...proxy.env, NODE_EXTRA_CA_CERTS: join(certificates, "cert") };
  expect(await open(host, { env }).read()).toEqual(CONTENT);
  expect(proxy.tunnels).toEqual([host]);
});

test.each([
  ["an unchecked certificate", serveTls],
  ["plain HTTP", serve],
])("--insecure-registry allows %s for the named host and port only", async (_, start) => {
  const { env } = await forwardProxy();
  const registry = await start(content);
  const host = `registry.test:${portOf(registry)}`;
  const others = ["registry.test", `other.test:${portOf(registry)}`];
  await expect(open(host, { env, insecure: others }).read()).rejects.toThrow(`add --insecure-registry ${host}`);
  expect(registry.requests).toEqual([]);
  expect(await open(host, { env, insecure: [host] }).read()).toEqual(CONTENT);
});

const redirecting = (location) => (_, response) => response.writeHead(307, { location }).end();
const granting = (_, response) => response.end('{"token":"granted"}');

test.each([
  ["a redirect", "https", serveTls, redirecting, content],
  ["a redirect", "http", serve, redirecting, content],
  ["a token service", "https", serveTls, challenging, granting],
  ["a token service", "http", serve, challenging, granting],
])("--insecure-registry does not extend to %s at another %s host", async (_, scheme, start, pointTo, answer) => {
  const { env } = await forwardProxy();
  const other = await start(answer);
  const otherHost = `other.test:${portOf(other)}`;
  const host = `registry.test:${portOf(await serveTls(pointTo(`${scheme}://${otherHost}/there`)))}`;
  await expect(open(host, { env, insecure: [host] }).read()).rejects.toThrow(`add --insecure-registry ${otherHost}`);
  expect(other.requests).toEqual([]);
  expect(await open(host, { env, insecure: [host, otherHost] }).read()).toEqual(CONTENT);
});

test("--insecure-registry takes only hosts", () => {
  expect(() => assertHosts(["a.io", "reg:5000", "[::1]:5000"])).not.toThrow();
  for (const name of ["http://a.io", "a.io/team", "*", "", "a.io:99999"]) {
    expect(() => assertHosts([name])).toThrow("Give a host with no scheme or path");
  }
});

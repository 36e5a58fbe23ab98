import fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { dockerLogin } from "../../cli/deploy/image/docker-credentials.js";
import { blobOf, digestOf, MEDIA } from "../../cli/deploy/image/model.js";
import { parseReference } from "../../cli/deploy/image/reference.js";
import { Repository } from "../../cli/deploy/image/repository.js";
import { scratch } from "../support/files.js";
import { serve } from "../support/servers.js";

const CONTENT = Buffer.from("content");
const DIGEST = digestOf(CONTENT);
const BASIC = `Basic ${btoa("me:pass:word")}`;

function dockerConfig(config, helpers = {}) {
  const folder = scratch({ "config.json": JSON.stringify(config) });
  for (const [name, script] of Object.entries(helpers)) {
    fs.writeFileSync(join(folder, `docker-credential-${name}`), `#!/bin/sh\n${script}`, { mode: 0o755 });
  }
  return { DOCKER_CONFIG: folder, PATH: folder };
}

function repositoryAt({ url }, entry = { auth: btoa("me:pass:word") }) {
  const { host } = new URL(url);
  return new Repository(parseReference(`${host}/team/app`), { env: dockerConfig({ auths: { [host]: entry } }) });
}

/** A registry that takes only the newest token of its realm. */
async function bearerRegistry(answer = (_, response) => response.end(CONTENT)) {
  let issued = 0;
  const realm = await serve(({ method }, response) =>
    response.end(JSON.stringify({ [method === "POST" ? "access_token" : "token"]: `t${++issued}` })),
  );
  const challenge = `Bearer realm="${realm.url}/token?keep=1",service="svc",scope="repository:team/app:pull,push"`;
  const registry = await serve((request, response) =>
    request.headers.authorization === `Bearer t${issued}`
      ? answer(request, response)
      : response.writeHead(401, { "www-authenticate": challenge }).end(),
  );
  return { realm, registry, expire: () => issued++ };
}

test("a Bearer challenge is answered, and again when the token expires", async () => {
  const { realm, registry, expire } = await bearerRegistry();
  const repository = repositoryAt(registry);
  for (let n = 0; n < 2; n++) expect(await repository.blob(DIGEST)).toEqual(CONTENT);
  expect(realm.requests.map(({ url, headers }) => [decodeURIComponent(url), headers.authorization])).toEqual([
    ["/token?keep=1&service=svc&scope=repository:team/app:pull&scope=repository:team/app:pull,push", BASIC],
  ]);
  expire();
  expect([await repository.blob(DIGEST), realm.requests.length]).toEqual([CONTENT, 2]);
});

test.each([
  ["Bearer and then Basic, as Gitea's", (bearer) => [bearer, 'Basic realm="Gitea Container Registry"']],
  ["Basic and then Bearer", (bearer) => ['Basic realm="Registry", charset="UTF-8"', bearer]],
  ["both in one header", (bearer) => `${bearer}, Basic realm="Registry",service="other"`],
  ["a realm that quotes a challenge", (bearer) => ['Basic realm="a \\", Bearer realm=b"', bearer]],
  ["schemes with a token or nothing", (bearer) => ["Negotiate", "NTLM YWJjZA==", bearer, "Other YWJj"]],
  ["another case and spacing", (bearer) => [bearer.replace("Bearer realm=", "bearer  Realm = "), "Basic realm=x"]],
])("of several challenges, Bearer is answered at its own realm: %s", async (_, challenges) => {
  const realm = await serve((_, response) => response.end('{"token":"t"}'));
  const header = challenges(`Bearer realm="${realm.url}/token",service="svc"`);
  const registry = await serve(({ headers }, response) =>
    headers.authorization === "Bearer t"
      ? response.end(CONTENT)
      : response.writeHead(401, { "www-authenticate": header }).end(),
  );
  expect(await repositoryAt(registry).blob(DIGEST)).toEqual(CONTENT);
  expect(realm.requests.map(({ url }) => decodeURIComponent(url))).toEqual([
    "/token?service=svc&scope=repository:team/app:pull",
  ]);
});

test("an identity token is exchanged by POST", async () => {
  const { realm, registry } = await bearerRegistry();
  await repositoryAt(registry, { identitytoken: "refresh" }).blob(DIGEST);
  expect(Object.fromEntries(new URLSearchParams(realm.requests[0].body))).toMatchObject({
    grant_type: "refresh_token",
    refresh_token: "refresh",
    service: "svc",
  });
});

test("credentials follow a redirect on the same host, and never to another", async () => {
  const storage = await serve((_, response) => response.end(CONTENT));
  const { registry } = await bearerRegistry(({ url }, response) =>
    response.writeHead(307, { location: url === "/moved" ? `${storage.url}/blob` : "/moved" }).end(),
  );
  expect(await repositoryAt(registry).blob(DIGEST)).toEqual(CONTENT);
  expect([registry.requests.at(-1).url, storage.requests.map(({ headers }) => headers.authorization)]).toEqual([
    "/moved",
    [undefined],
  ]);
});

test("a challenge from the host that was redirected to is not answered", async () => {
  const other = await serve((_, response) =>
    response.writeHead(401, { "www-authenticate": `Bearer realm="${other.url}/token"` }).end(),
  );
  const registry = await serve((_, response) => response.writeHead(302, { location: `${other.url}/blob` }).end());
  await expect(repositoryAt(registry).blob(DIGEST)).rejects.toThrow("answered 401");
  expect(other.requests.map(({ url, headers }) => [url, headers.authorization])).toEqual([["/blob", undefined]]);
});

test("a refresh token does not follow a redirect to another host", async () => {
  const other = await serve((_, response) => response.end("{}"));
  const registry = await serve(({ url }, response) =>
    response
      .writeHead(
        ...(url === "/token"
          ? [307, { location: other.url }]
          : [401, { "www-authenticate": `Bearer realm="${registry.url}/token"` }]),
      )
      .end(),
  );
  await expect(repositoryAt(registry, { identitytoken: "refresh" }).blob(DIGEST)).rejects.toThrow("was not followed");
  expect(other.requests).toEqual([]);
});

test("content that does not match its digest is refused", async () => {
  const registry = await serve((_, response) => response.end("tampered"));
  await expect(repositoryAt(registry).blob(DIGEST)).rejects.toThrow("does not match its digest");
  await expect(repositoryAt(registry).blob("sha256:../../x")).rejects.toThrow("is not a SHA-256 digest");
});

test("a push skips, mounts or uploads each blob, keeps an upload's query, and sends the manifest last", async () => {
  const [present, mounted, uploaded, manifest] = ["1", "2", "3", "{}"].map((text) =>
    blobOf(MEDIA.manifest, Buffer.from(text)),
  );
  const storage = await serve((_, response) => response.writeHead(201).end());
  const { registry } = await bearerRegistry(({ method, url }, response) => {
    if (method === "HEAD") return response.writeHead(url.endsWith(present.digest) ? 200 : 404).end();
    response
      .writeHead(method === "POST" && !url.includes("mount=") ? 202 : 201, {
        location: `${storage.url}/up?state=a%20b`,
      })
      .end();
  });
  const layers = [present, { ...mounted, origin: `${new URL(registry.url).host}/base`, read: expect.unreachable }];
  expect(
    await repositoryAt(registry).push(
      { root: manifest, platforms: [{ manifest, config: uploaded, layers }] },
      "v1",
      () => undefined,
    ),
  ).toEqual({ sent: 1, present: 2 });
  expect(storage.requests).toMatchObject([
    { url: `/up?state=a%20b&digest=${encodeURIComponent(uploaded.digest)}`, body: "3" },
  ]);
  expect(storage.requests[0].headers.authorization).toBeUndefined();
  expect(registry.requests.at(-1)).toMatchObject({
    url: "/v2/team/app/manifests/v1",
    headers: { "content-type": MEDIA.manifest },
  });
});

test("a registry's helper goes before the store, which goes before the file", async () => {
  const echo = (name) => `read host; echo '{"Username":"${name}","Secret":"'$host'"}'`;
  const helpers = {
    special: echo("special"),
    store: echo("store"),
    empty: "echo credentials not found in native keychain; exit 1",
    broken: "echo hunter2",
  };
  const auths = { "https://a.io/v1/": { username: "file", password: "pw" } };
  const login = (host, config) => dockerLogin(host, dockerConfig({ auths, ...config }, helpers));
  expect(await login("a.io", { credHelpers: { "a.io": "special" }, credsStore: "store" })).toEqual({
    username: "special",
    secret: "a.io",
  });
  expect(await login("docker.io", { credsStore: "store" })).toEqual({
    username: "store",
    secret: "https://index.docker.io/v1/",
  });
  expect([await login("a.io", {}), await login("b.io", { credsStore: "empty" })]).toEqual([
    { username: "file", secret: "pw" },
    undefined,
  ]);
  await expect(login("a.io", { credsStore: "absent" })).rejects.toThrow(
    "docker-credential-absent for a.io, but it is not on PATH",
  );
  await expect(login("a.io", { credsStore: "broken" })).rejects.toThrow(/but it gave no credentials\.$/);
});

test("image names follow Docker's rules", () => {
  const parts = (text) => Object.values(parseReference(text)).join(" ");
  expect(["node", "team/app:1", "localhost/a", "reg:5000/a/b:c", `gcr.io/a:b@${DIGEST}`].map(parts)).toEqual([
    "docker.io library/node latest",
    "docker.io team/app 1",
    "localhost a latest",
    "reg:5000 a/b c",
    `gcr.io a ${DIGEST}`,
  ]);
  for (const text of ["Upper", "a.io/../b", "a.io/b?c", ""]) {
    expect(() => parseReference(text)).toThrow("is not an image name");
  }
});

test("a broken login file is named, and not quoted", async () => {
  const DOCKER_CONFIG = scratch({ "config.json": '{"auths": hunter2' });
  await expect(dockerLogin("example.com", { DOCKER_CONFIG })).rejects.toThrow(
    /^\S+config.json is not valid JSON. Mend it, or remove it and log in again.$/,
  );
});

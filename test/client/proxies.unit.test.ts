import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { proxiedFetch } from "../../tooling/net/proxied-fetch.js";
import { proxyFor } from "../../runtime/client/transport/proxy.js";
import { connect } from "../support/cluster.js";
import { lacks } from "../support/images.js";
import { httpProxy, socksProxy } from "../support/proxies.js";
import { serve } from "../support/servers.js";
import { certificates, serveTls } from "../support/tls.js";

const chosen = (url, env) => proxyFor({ server: new URL(url) }, env);
const get = (client) => client.fetch({ method: "GET", path: "/api", headers: {} });

test.each([
  ["corp.example", "api.corp.example", "direct"],
  ["corp.example", "corp.example:6443", "direct"],
  ["corp.example", "notcorp.example", "proxied"],
  [".corp.example", "corp.example", "proxied"],
  ["*.corp.example", "api.corp.example", "direct"],
  ["other, CORP.example:443", "api.corp.example", "direct"],
  ["corp.example:443", "api.corp.example:6443", "proxied"],
  ["bücher.example", "api.bücher.example", "direct"],
  ["*", "10.0.0.1", "direct"],
  ["10.0.0.1:6443", "10.0.0.1:6443", "direct"],
  ["0.0.1", "10.0.0.1", "proxied"],
  ["10.0.0.0/99", "10.0.0.1", "proxied"],
  ["fd00::/8", "[fd00::1]", "direct"],
  ["fd00:0::1", "[fd00::1]", "direct"],
  ["[fd00::1]:80", "[fd00::1]", "proxied"],
  ["", "[::1]", "direct"],
  ["", "localhost", "direct"],
])("with NO_PROXY=%s, %s is %s", (NO_PROXY, host, way) => {
  expect(chosen(`https://${host}`, { HTTPS_PROXY: "p:1", NO_PROXY }) ? "proxied" : "direct").toBe(way);
});

test("the variables are Go's", () => {
  expect(chosen("https://a.invalid", { HTTPS_PROXY: "host:3128", https_proxy: "other" })).toBe("http://host:3128");
  expect(chosen("https://a.invalid", { ALL_PROXY: "http://p", HTTP_PROXY: "http://p" })).toBeUndefined();
  expect(chosen("http://a.invalid", { http_proxy: "socks5://p" })).toBe("socks5://p");
});

describe.skipIf(lacks("openssl"))("the client", () => {
  test.each([
    ["api.corp.invalid", [3, 16, ...Buffer.from("api.corp.invalid")]],
    ["127.0.0.1", [1, 127, 0, 0, 1]],
    ["[::1]", [4, ...Array(15).fill(0), 1]],
  ])("reaches %s through SOCKS, on one connection", async (host, address) => {
    const { endpoint, port } = await serveTls();
    const proxy = await socksProxy({ login: "me:p@ss" });
    const tls = { ...endpoint.tls, servername: "api.corp.invalid" };
    const proxyUrl = `socks5://me:p%40ss@${proxy.address}`;
    const client = connect({ ...endpoint, tls, server: `https://${host}:${port}`, proxyUrl });
    for (let n = 0; n < 3; n++) expect(await get(client)).toEqual({});
    expect(proxy.seen).toEqual([Buffer.from(address)]);
  });

  test("goes through an https:// proxy, and checks the server's certificate beyond it", async () => {
    const { endpoint, port, pki } = await serveTls();
    const proxyUrl = `https://${(await httpProxy({ tls: pki.serving })).address}`;
    expect(await get(connect({ ...endpoint, proxyUrl }))).toEqual({});
    const misnamed = connect({ ...endpoint, proxyUrl, server: `https://other.invalid:${port}` });
    await expect(get(misnamed)).rejects.toThrow("does not match certificate's altnames");
  });

  test.each([
    ["socks5", () => socksProxy({ login: "me:other" }), "Socks5 Authentication failed"],
    ["socks5", () => socksProxy({ status: 2 }), "rejected connection - NotAllowed"],
    ["http", () => httpProxy({ status: 407 }), "it answered 407"],
    ["socks4", () => socksProxy(), "must start with http://, https:// or socks5://"],
  ])("explains a refusal by a %s proxy, and quotes no password", async (scheme, start, why) => {
    const { endpoint } = await serveTls();
    const proxyUrl = `${scheme}://me:hunter2@${(await start()).address}`;
    const { message } = await get(connect({ ...endpoint, proxyUrl })).catch((error) => error);
    expect(message).toContain(why);
    expect(message).not.toContain("hunter2");
  });
});

describe.skipIf(lacks("openssl"))("proxiedFetch", () => {
  const trusting = async (env) => ({ SSL_CERT_FILE: (await certificates()).path("root.crt"), ...env });

  test("tunnels HTTPS with its body, and chooses again after a redirect", async () => {
    const direct = await serve(({ body }, response) => response.end(`got ${body}`));
    const { port } = await serveTls(async (request, response) => {
      await text(request);
      response.writeHead(307, { location: direct.url }).end();
    });
    const proxy = await httpProxy();
    const env = await trusting({ HTTPS_PROXY: proxy.address, HTTP_PROXY: proxy.address });
    const url = `https://registry.corp.invalid:${port}/`;
    expect(await (await proxiedFetch(url, { method: "PUT", body: "layer" }, env)).text()).toBe("got layer");
    expect(new Set(proxy.seen.map((it) => it.url))).toEqual(new Set([`registry.corp.invalid:${port}`]));
    expect((await proxiedFetch(url, { redirect: "manual" }, env)).status).toBe(307);
  });

  test("hands plain HTTP to an HTTP proxy, and tunnels it through SOCKS", async () => {
    const proxy = await httpProxy();
    const forwarded = await proxiedFetch("http://r.invalid/v2/?a", {}, { HTTP_PROXY: `me:pw@${proxy.address}` });
    expect(await forwarded.text()).toBe("forwarded to r.invalid");
    expect(proxy.seen).toEqual([{ method: "GET", url: "http://r.invalid/v2/?a", login: `Basic ${btoa("me:pw")}` }]);

    const { url } = await serve((_, response) => response.end("tunnelled"));
    const env = { HTTP_PROXY: `socks5://${(await socksProxy()).address}` };
    expect(await (await proxiedFetch(url.replace("127.0.0.1", "r.invalid"), {}, env)).text()).toBe("tunnelled");
  });

  test("`insecure` covers the first host only", async () => {
    const other = await serveTls();
    const { url } = await serveTls((request, response) =>
      response.writeHead(request.url === "/away" ? 302 : 200, { location: other.url }).end(),
    );
    const untrusted = { cause: { code: "UNABLE_TO_GET_ISSUER_CERT_LOCALLY" } };
    expect((await proxiedFetch(url, { insecure: true }, {})).status).toBe(200);
    await expect(proxiedFetch(url, {}, {})).rejects.toMatchObject(untrusted);
    await expect(proxiedFetch(`${url}/away`, { insecure: true }, {})).rejects.toMatchObject(untrusted);
  });

  test("streams a response, which a signal ends", async () => {
    const { url } = await serve((_, response) => response.write("first"));
    const ending = new AbortController();
    const reader = (await proxiedFetch(url, { signal: ending.signal }, {})).body.getReader();
    expect(Buffer.from((await reader.read()).value).toString()).toBe("first");
    ending.abort();
    await expect(reader.read()).rejects.toMatchObject({ name: "AbortError" });
  });
});

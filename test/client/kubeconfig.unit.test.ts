import fs from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { inspect } from "node:util";
import { KubeConfig } from "@kubernetes/client-node";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { clientFor } from "../../runtime/client/create-client.js";
import { findCluster } from "../../runtime/client/auth/find-cluster.js";
import { ManualClock } from "../support/clock.js";
import { mustExec, scratch, writeFiles } from "../support/files.js";
import { lacks } from "../support/images.js";
import { socksProxy } from "../support/proxies.js";
import { certificates, serveTls } from "../support/tls.js";

const API_VERSION = "client.authentication.k8s.io/v1";

/** A server, and a client that finds it through KUBECONFIG. */
async function open({ cluster, user = { token: "t" }, clusters = [], contexts = [], before = [], env, ...more } = {}) {
  const { url, pki, requests } = await serveTls(undefined, more.serving);
  const config = {
    "current-context": "c",
    clusters: [
      ...clusters,
      { name: "c", cluster: { server: url, "certificate-authority": pki.path("root.crt"), ...cluster } },
    ],
    contexts: [...contexts, { name: "c", context: { cluster: "c", user: "u" } }],
    users: [{ name: "u", user }],
  };
  const files = [...before, JSON.stringify(config)].map((text) => join(scratch({ config: text }), "config"));
  const clock = new ManualClock();
  const client = clientFor(await findCluster({ clock }, { KUBECONFIG: files.join(delimiter), ...env }), { clock });
  onTestFinished(() => client.close());
  /** The request, as the server saw it. */
  const send = async (options) => {
    await client.fetch({ method: "GET", path: "/api", headers: {} }, options);
    return requests.at(-1);
  };
  return { send, client, clock, url };
}

function plugin(script, { status = { token: "issued" }, ...more } = {}) {
  const folder = scratch({
    plugin: `#!/bin/sh\ncd "$(dirname "$0")"\necho $$ >>calls\n${script}\necho '${JSON.stringify({ status })}'`,
  });
  fs.chmodSync(join(folder, "plugin"), 0o755);
  const read = (name) => fs.readFileSync(join(folder, name), "utf8");
  const user = {
    exec: { apiVersion: API_VERSION, command: join(folder, "plugin"), interactiveMode: "Never", ...more },
  };
  return { user, folder, read, pids: () => read("calls").trim().split("\n").map(Number) };
}

function captureStderr() {
  const spy = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => spy.mockRestore());
  return () => spy.mock.calls.map(([text]) => text).join("");
}

const VERSIONS = [
  ["2.0", {}],
  ["1.1", { ALPNCallback: () => "http/1.1" }],
];

describe.skipIf(lacks("openssl"))("a kubeconfig", () => {
  const withCa = (pem) => ({ "certificate-authority": "", "certificate-authority-data": btoa(pem) });

  test.each(VERSIONS)(
    "may trust the whole chain or an intermediate, but no stranger, on HTTP %s",
    async (version, serving) => {
      const { read } = await certificates();
      for (const pem of [read("intermediate.crt") + read("root.crt"), read("intermediate.crt")]) {
        expect((await (await open({ cluster: withCa(pem), serving })).send()).httpVersion).toBe(version);
      }
      await expect((await open({ cluster: withCa(read("stranger.crt")), serving })).send()).rejects.toThrow("issuer");
    },
  );

  test("with no CA trusts the system's roots, and with one does not", async () => {
    const { path, read } = await certificates();
    const cluster = withCa("");
    const env = { SSL_CERT_FILE: path("root.crt") };
    await (await open({ cluster, env })).send();
    await (await open({ cluster, env: { SSL_CERT_DIR: scratch({ "a.pem": read("root.crt") }) } })).send();
    await expect((await open({ cluster })).send()).rejects.toThrow("issuer");
    await expect((await open({ cluster: withCa(read("stranger.crt")), env })).send()).rejects.toThrow("issuer");
  });

  test.each([
    ["an empty file", { before: ["", "# nothing\n", "clusters: null"] }],
    ["an unused context with no cluster", { contexts: [{ name: "x", context: { cluster: "", user: "" } }] }],
    ["an unused cluster with no server", { clusters: [{ name: "x", cluster: { server: "" } }] }],
    ["a token beside a plugin that is absent", { user: { token: "t", exec: { command: "no-such-plugin" } } }],
  ])("may have %s", async (_, options) => {
    expect((await (await open(options)).send()).headers.authorization).toBe("Bearer t");
  });

  test("may have a client certificate beside a plugin that is absent", async () => {
    const { path } = await certificates();
    const pair = { "client-certificate": path("root.crt"), "client-key": path("root.key") };
    const user = { ...pair, exec: { command: "no-such-plugin" } };
    expect((await (await open({ user })).send()).headers.authorization).toBeUndefined();
  });

  test("may name a SOCKS proxy", async () => {
    const { address, seen } = await socksProxy();
    await (await open({ cluster: { "proxy-url": `socks5://${address}` } })).send();
    expect(seen).toHaveLength(1);
  });

  test.each([
    [{ cluster: { server: "" } }, 'no cluster "c" with a server URL'],
    [{ user: { as: "a", "as-groups": "admins" } }, "users[0].user.as-groups must be a list"],
    [{ user: { "as-uid": "1" } }, 'needs "as" too'],
    [{ before: ["text"] }, "its content must be a mapping"],
  ])("with %j is refused", async (options, why) => {
    await expect(open(options)).rejects.toThrow(why);
  });

  test.each(VERSIONS)("impersonates with one header for each value, on HTTP %s", async (_, serving) => {
    const user = { as: "zoë", "as-uid": "7", "as-groups": ["a,b", "c"], "as-user-extra": { "x.io/scope": ["r", "w"] } };
    const { rawHeaders } = await (await open({ user, serving })).send();
    const lines = rawHeaders.flatMap((name, at) =>
      name.startsWith("impersonate-") ? `${name}: ${Buffer.from(rawHeaders[at + 1], "latin1")}` : [],
    );
    expect(lines).toEqual([
      "impersonate-user: zoë",
      "impersonate-uid: 7",
      "impersonate-group: a,b",
      "impersonate-group: c",
      "impersonate-extra-x.io%2fscope: r",
      "impersonate-extra-x.io%2fscope: w",
    ]);
  });

  const idToken = `e30.${Buffer.from('{"exp":32503680000}').toString("base64url")}.c2ln`;
  test.each([
    ["a password", { username: "me", password: "pw" }, `Basic ${btoa("me:pw")}`],
    ["oidc", { "auth-provider": { name: "oidc", config: { "id-token": idToken } } }, `Bearer ${idToken}`],
  ])("logs in with %s", async (_, user, authorization) => {
    expect((await (await open({ user })).send()).headers.authorization).toBe(authorization);
  });
});

test("a KubeConfig's own authenticator is used", async () => {
  const kubeconfig = new KubeConfig();
  kubeconfig.loadFromClusterAndUser({ name: "c", server: "http://unused.invalid" }, { name: "u" });
  kubeconfig.addAuthenticator({
    isAuthProvider: () => true,
    applyAuthentication: async (_, options) => void Object.assign(options.headers, { "X-Key": "k" }),
  });
  expect((await (await findCluster({ kubeconfig })).load(false)).headers).toEqual({ "x-key": "k" });
});

describe.skipIf(lacks("openssl"))("an exec plugin", () => {
  const LOGIN = "echo 'enter the code ABC123' >&2; until [ -e done ]; do sleep 0.02; done";

  test("shows its code while it waits, and only a request's own timeout runs meanwhile", async () => {
    const stderr = captureStderr();
    const { user, folder } = plugin(LOGIN);
    const { send, clock } = await open({ user });
    const patient = send();
    const hasty = expect(send({ timeoutMs: 5000 })).rejects.toThrow("no answer within 5000 ms");
    await expect.poll(stderr).toContain("ABC123");
    clock.advance(120_000);
    await hasty;
    writeFiles(folder, { done: "" });
    expect((await patient).headers.authorization).toBe("Bearer issued");
  });

  test.each([
    ["the client closes", ({ client }) => client.close()],
    ["it has taken three minutes", ({ clock }) => clock.advance(180_000)],
  ])("is ended when %s", async (_, end) => {
    const stderr = captureStderr();
    const { user, pids } = plugin(LOGIN);
    const opened = await open({ user });
    const failing = expect(opened.send()).rejects.toThrow("credentials");
    await expect.poll(stderr).toContain("ABC123");
    await end(opened);
    await failing;
    await vi.waitFor(() => expect(() => process.kill(pids()[0], 0)).toThrow("ESRCH"), 30_000);
  });

  test.each([
    [undefined, 1],
    ["2030-01-01T00:03:00Z", 2],
  ])("with the expiry %s has run %i times after four minutes", async (expirationTimestamp, runs) => {
    const { user, pids } = plugin("", { status: { token: "issued", expirationTimestamp } });
    const { send, clock } = await open({ user });
    for (let n = 0; n < 3; n++) {
      await send();
      clock.advance(120_000);
    }
    expect(pids()).toHaveLength(runs);
  });

  test.each([true, false])("with provideClusterInfo %s", async (provideClusterInfo) => {
    const { user, read } = plugin('printf %s "$KUBERNETES_EXEC_INFO" >info', { provideClusterInfo });
    const extensions = [{ name: "client.authentication.k8s.io/exec", extension: { audience: "a" } }];
    const { send, url } = await open({ user, cluster: { extensions } });
    await send();
    const ca = btoa((await certificates()).read("root.crt"));
    const cluster = { server: url, "certificate-authority-data": ca, config: { audience: "a" } };
    expect(JSON.parse(read("info")).spec).toEqual({ interactive: false, ...(provideClusterInfo && { cluster }) });
  });

  test("may issue a client certificate", async () => {
    const { read } = await certificates();
    const status = { clientCertificateData: read("stranger.crt"), clientKeyData: read("stranger.key") };
    const { user, folder } = plugin("exec cat credential");
    writeFiles(folder, { credential: JSON.stringify({ status }) });
    const { send } = await open({
      user,
      serving: { requestCert: true, rejectUnauthorized: true, ca: read("stranger.crt") },
    });
    expect((await send()).headers).not.toHaveProperty("authorization");
  });

  test.each([
    ["", { command: "no-such-plugin", installHint: "Install it so" }, "no-such-plugin was not found. Install it so"],
    ["echo 'log in first' >&2; exit 3", {}, "ended with code 3. log in first"],
    ["", { status: {} }, "neither a token nor a client certificate"],
  ])("that fails says why: %s %j", async (script, more, why) => {
    captureStderr();
    await expect((await open(plugin(script, more))).send()).rejects.toThrow(why);
  });
});

test("on Windows, a .cmd plugin is handed to cmd.exe hidden, with its arguments quoted", async () => {
  const command = join(scratch({ "login.cmd": "" }), "login.cmd");
  fs.chmodSync(command, 0o755);
  const script = `import processes from "node:child_process";
    Object.defineProperty(process, "platform", { value: "win32" });
    processes.spawn = (program, args, { windowsHide }) => {
      console.log(JSON.stringify({ program, line: args.at(-1), windowsHide }));
      process.exit();
    };
    const { ExecPlugin } = await import(${JSON.stringify(pathToFileURL(resolve("dist/runtime/client/auth/exec-plugin.js")))});
    await new ExecPlugin(${JSON.stringify({ command, args: ['a" & b', "%PATH%"] })}).identify(false, {});`;
  expect(JSON.parse(await mustExec(process.execPath, ["--input-type=module", "-e", script]))).toEqual({
    program: "cmd.exe",
    line: `""${command}" "a"" & b" "%%cd:~,%PATH%%cd:~,%""`,
    windowsHide: true,
  });
});

describe("no message quotes", () => {
  const config = { users: [{ name: "u", user: { token: "hush" } }], clusters: [{ name: "c".repeat(80) }] };
  const json = JSON.stringify(config);

  test.each([
    ["YAML", "users:\n- user:\n    token: hush\n"],
    ["JSON", json],
    ["base64", btoa(json)],
  ])("a kubeconfig in %s that is given in place of its path", async (_, text) => {
    for (const finding of [() => findCluster({ kubeconfig: text }, {}), () => findCluster({}, { KUBECONFIG: text })]) {
      const said = inspect(await finding().catch((error) => error));
      expect(said).toContain("Give the path of a file");
      expect(said).not.toContain(text.slice(-20));
    }
  });

  test.each(["tokenFile", "client-key", "client-certificate"])("a credential that is given as %s", async (field) => {
    const { send } = await open({ user: { [field]: "hush" } });
    const said = inspect(await send().catch((error) => error));
    expect(said).toContain(`${field} must be the path of a file`);
    expect(said).not.toContain("hush");
  });
});

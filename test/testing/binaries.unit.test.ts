import { createHash } from "node:crypto";
import fs from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { pack } from "tar-stream";
import { expect, test } from "vitest";
import { findBinaries, noControllerManager } from "../../tooling/control-plane/binaries.js";
import { scratch } from "../support/files.js";
import { forwardProxy } from "../support/forward-proxy.js";
import { serve } from "../support/servers.js";

const find = (env, machine) =>
  findBinaries(
    { PATH: "", XDG_CACHE_HOME: scratch(), KUBEWRIGHT_ENVTEST_INDEX: "invalid:", ...env },
    () => undefined,
    machine,
  );
const programs = { etcd: "", "kube-apiserver": "" };

async function releaseServer({
  tamper = (hash) => hash,
  platform = `${process.platform}-${process.arch.replace("x64", "amd64")}`,
  host = "127.0.0.1",
} = {}) {
  const suffix = platform.startsWith("windows") ? ".exe" : "";
  const tar = pack();
  for (const name of ["etcd", "kube-apiserver", "kubectl", "../../escape"]) {
    tar.entry({ name: `controller-tools/envtest/${name}${suffix}` }, name);
  }
  tar.finalize();
  const archive = gzipSync(await buffer(tar));
  const hash = tamper(createHash("sha512").update(archive).digest("hex"));
  const origin = () => server.url.replace("127.0.0.1", host);
  const release = (version) =>
    `  ${version}:\n    envtest-${version}-${platform}.tar.gz: {hash: "${hash}", selfLink: "${origin()}/${version}"}\n`;
  const index = () => `releases:\n${["v1.34.2", "v1.34.10", "v1.35.0"].map(release).join("")}`;
  const server = await serve(({ url }, response) => response.end(url === "/index" ? index() : archive));
  return { ...server, env: { XDG_CACHE_HOME: scratch(), KUBEWRIGHT_ENVTEST_INDEX: `${origin()}/index` } };
}

test("KUBEBUILDER_ASSETS goes before PATH, and must hold the programs", async () => {
  const [assets, path] = [scratch(programs), scratch({ ...programs, "kube-controller-manager": "" })];
  expect(await find({ KUBEBUILDER_ASSETS: assets, PATH: path })).toMatchObject({
    etcd: join(assets, "etcd"),
    controllerManager: join(path, "kube-controller-manager"),
  });
  expect((await find({ PATH: path })).etcd).toBe(join(path, "etcd"));
  await expect(find({ KUBEBUILDER_ASSETS: scratch() })).rejects.toThrow("holds no etcd and kube-apiserver");
});

test("without conda, the newest envtest of our minor version is downloaded once", async () => {
  const { env, requests } = await releaseServer();
  const binaries = await find(env);
  expect(await find(env)).toEqual(binaries);
  expect(requests.map(({ url }) => url)).toEqual(["/index", "/v1.34.10"]);
  expect(binaries.controllerManager).toBeUndefined();
  expect(fs.readdirSync(join(binaries.etcd, ".."))).toEqual(["etcd", "kube-apiserver", "kubectl"]);
  expect(fs.statSync(binaries.etcd).mode & 0o100).toBe(0o100);
});

test("a download with the wrong checksum leaves nothing in the cache", async () => {
  const { env } = await releaseServer({ tamper: (hash) => `0${hash}` });
  await expect(find(env)).rejects.toThrow(/does not match its checksum.*Set KUBEBUILDER_ASSETS/);
  expect(fs.readdirSync(join(env.XDG_CACHE_HOME, "kubewright"))).toEqual([]);
});

test("envtest is downloaded through the proxy", async () => {
  const proxy = await forwardProxy();
  const { env } = await releaseServer({ host: "mirror.test" });
  await find({ ...env, ...proxy.env });
  expect(proxy.requests.map(({ url }) => new URL(url).pathname)).toEqual(["/index", "/v1.34.10"]);
});

function failingConda() {
  const folder = scratch({ tries: "" });
  const program = join(folder, "conda");
  fs.writeFileSync(program, `#!/bin/sh\nprintf x >> "${folder}/tries"; echo no such package >&2; exit 1`, {
    mode: 0o755,
  });
  return { env: { CONDA_EXE: program }, tries: () => fs.readFileSync(join(folder, "tries")).length };
}

test.each([
  ["win32", "x64", "windows-amd64"],
  ["darwin", "x64", "darwin-amd64"],
  ["linux", "arm64", "linux-arm64"],
])("on %s %s, conda is neither tried nor advised", async (platform, arch, release) => {
  const machine = { platform, arch };
  const conda = failingConda();
  const { env } = await releaseServer({ platform: release });
  expect((await find({ ...env, ...conda.env }, machine)).etcd).toContain("envtest-1.34");
  expect(conda.tries()).toBe(0);
  expect(noControllerManager(env, machine)).not.toMatch(/conda|mamba/);
  await expect(find({}, machine)).rejects.toThrow(/with etcd and kube-apiserver\.$/);
});

test("after conda fails, the cached envtest is used until the note of that failure is removed", async () => {
  const machine = { platform: "darwin", arch: "arm64" };
  const conda = failingConda();
  const env = { ...(await releaseServer({ platform: "darwin-arm64" })).env, ...conda.env };
  expect(noControllerManager(env, machine)).toContain("Put micromamba or conda on PATH");
  const first = await find(env, machine);
  expect(await find(env, machine)).toEqual(first);
  expect(conda.tries()).toBe(1);

  const note = join(env.XDG_CACHE_HOME, "kubewright/conda-1.34.failed");
  expect(noControllerManager(env, machine)).toContain(note);
  expect(fs.readFileSync(note, "utf8")).toContain("no such package");
  fs.rmSync(note);
  await find(env, machine);
  expect(conda.tries()).toBe(2);
});

test("a controller manager on PATH completes envtest", async () => {
  const PATH = scratch({ "kube-controller-manager": "" });
  const { env } = await releaseServer();
  expect((await find({ ...env, PATH })).controllerManager).toBe(join(PATH, "kube-controller-manager"));
});

/** Installs the Kubernetes programs, and fails if it is asked for etcd, as conda-forge does on Apple Silicon. */
function condaWithoutEtcd() {
  const program = join(scratch(), "conda");
  const script = `#!/bin/sh
    case " $* " in *" etcd "*) echo nothing provides etcd >&2; exit 1;; esac
    /bin/mkdir -p "$5/bin"
    for name in kube-apiserver kube-controller-manager kubectl; do printf conda > "$5/bin/$name"; done`;
  fs.writeFileSync(program, script, { mode: 0o755 });
  return { CONDA_EXE: program };
}

test("on Apple Silicon, etcd comes from envtest and the rest from conda-forge", async () => {
  const machine = { platform: "darwin", arch: "arm64" };
  const { env, requests } = await releaseServer({ platform: "darwin-arm64" });
  const binaries = await find({ ...env, ...condaWithoutEtcd() }, machine);
  expect(Object.values(binaries).map((path) => path && fs.readFileSync(path, "utf8"))).toEqual([
    "etcd",
    "conda",
    "conda",
    "conda",
  ]);
  expect(fs.statSync(binaries.etcd).mode & 0o100).toBe(0o100);
  expect(await find(env, machine)).toEqual(binaries);
  expect(requests).toHaveLength(2);
});

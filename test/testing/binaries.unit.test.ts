import { createHash } from "node:crypto";
import fs from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { pack } from "tar-stream";
import { expect, test } from "vitest";
import { findBinaries } from "../../runtime/testing/binaries.js";
import { scratch } from "../support/files.js";
import { serve } from "../support/servers.js";

const find = (env) =>
  findBinaries({ PATH: "", XDG_CACHE_HOME: scratch(), KUBEWRIGHT_ENVTEST_INDEX: "invalid:", ...env }, () => undefined);
const programs = { etcd: "", "kube-apiserver": "" };

async function releaseServer(tamper = (hash) => hash) {
  const tar = pack();
  for (const name of ["etcd", "kube-apiserver", "kubectl", "../../escape"]) {
    tar.entry({ name: `controller-tools/envtest/${name}` }, name);
  }
  tar.finalize();
  const archive = gzipSync(await buffer(tar));
  const hash = tamper(createHash("sha512").update(archive).digest("hex"));
  const platform = `${process.platform}-${process.arch.replace("x64", "amd64")}`;
  const release = (version) =>
    `  ${version}:\n    envtest-${version}-${platform}.tar.gz: {hash: "${hash}", selfLink: "${server.url}/${version}"}\n`;
  const index = () => `releases:\n${["v1.34.2", "v1.34.10", "v1.35.0"].map(release).join("")}`;
  const server = await serve(({ url }, response) => response.end(url === "/index" ? index() : archive));
  return { ...server, env: { XDG_CACHE_HOME: scratch(), KUBEWRIGHT_ENVTEST_INDEX: `${server.url}/index` } };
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
  const { env } = await releaseServer((hash) => `0${hash}`);
  await expect(find(env)).rejects.toThrow(/does not match its checksum.*Set KUBEBUILDER_ASSETS/);
  expect(fs.readdirSync(join(env.XDG_CACHE_HOME, "kubewright"))).toEqual([]);
});

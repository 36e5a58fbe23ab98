// The images and charts of examples/database, as the last release and this checkout make them.
import fs from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { pack } from "tar-stream";
import { DEFAULT_BASE, loadBase } from "../../cli/deploy/image/base-image.js";
import { assembleImage } from "../../cli/deploy/image/image.js";
import { blobOf, digestOf, MEDIA } from "../../cli/deploy/image/model.js";
import { parseReference } from "../../cli/deploy/image/reference.js";
import { Repository } from "../../cli/deploy/image/repository.js";
import { CLI, mustExec, scratch, writeFiles } from "../support/files.js";

const LAST_RELEASE = "2a4109f";

export function setting(name, meaning) {
  const value = process.env[`KUBEWRIGHT_NODE_${name}`];
  if (!value) throw new Error(`Set KUBEWRIGHT_NODE_${name} to ${meaning}.`);
  return value;
}

const registry = () =>
  setting("REGISTRY", "a registry that this machine and the cluster both reach, such as localhost:5000");
const base = process.env.KUBEWRIGHT_NODE_BASE ?? DEFAULT_BASE;

export async function chartOf(cli, project, repository) {
  const run = (...args) => mustExec(process.execPath, [cli, ...args], { cwd: project });
  await run("build", "--push", `${registry()}/${repository}`, "--base", base, "--platform", `linux/${platform()}`);
  await run("manifests", "--helm", "chart");
  return join(project, "chart");
}

const platform = () => (process.arch === "x64" ? "amd64" : process.arch);

/** It is built from the repository's history, with the packages that it locked. */
export async function lastReleaseChart() {
  const root = scratch();
  await mustExec("git", ["archive", "--output", join(root, "source.tar"), LAST_RELEASE]);
  await mustExec("tar", ["-xf", "source.tar"], { cwd: root });
  await mustExec("npm", ["ci", "--prefer-offline", "--ignore-scripts", "--no-audit"], { cwd: root });
  await mustExec(process.execPath, ["scripts/build.js"], { cwd: root });
  return chartOf(join(root, "dist/generator/cli/main.js"), join(root, "examples/database"), "last");
}

/** With the variable SLOW_START, the backup controller's modules never finish loading. */
export function currentChart() {
  const root = scratch();
  fs.cpSync("examples/database", root, { recursive: true });
  const backup = "src/controllers/backup.ts";
  writeFiles(root, {
    [backup]: `${fs.readFileSync(join(root, backup), "utf8")}
      if (process.env["SLOW_START"]) await new Promise(() => setInterval(() => console.log("Loading"), 100));`,
  });
  return chartOf(CLI, root, "current");
}

/** A stand-in for the engine: it listens, and its `dbctl` does nothing. */
export async function engineImage() {
  const [found] = await loadBase(base, ".", [`linux/${platform()}`], {});
  const node = found.config.config.Entrypoint?.find((it) => it.endsWith("/node")) ?? "/usr/bin/env node";
  const files = pack();
  files.entry({ name: "usr/local/bin/dbctl", mode: 0o755 }, `#!${node}\nconsole.log(0);\n`);
  files.finalize();
  const tar = await buffer(files);
  const rootfs = { ...found.config.rootfs, diff_ids: [...found.config.rootfs.diff_ids, digestOf(tar)] };
  const withTool = {
    config: { ...found.config, rootfs, history: undefined },
    layers: [...found.layers, blobOf(MEDIA.layer, gzipSync(tar))],
  };
  const program =
    'require("net").createServer((it) => it.destroy()).listen(5432); process.on("SIGTERM", () => process.exit());';
  const name = `${registry()}/engine:1`;
  const image = await assembleImage([withTool], new Map(), ["-e", program]);
  await new Repository(parseReference(name), {}).push(image, "1", () => undefined);
  return name;
}

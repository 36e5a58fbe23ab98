import { spawnSync } from "node:child_process";
import { gzipSync } from "node:zlib";
import { blobOf, blobPath, descriptorOf, digestOf, jsonBlob, MEDIA } from "../../cli/deploy/image/model.js";
import { tarOf } from "../../cli/deploy/image/tar.js";
import { scratch } from "./files.js";

/** Whether a test that needs these programs must be skipped. In CI it never is, so a missing one fails it. */
export function lacks(...programs) {
  const missing = programs.filter((program) => spawnSync("sh", ["-c", 'command -v "$0"', program]).status !== 0);
  if (programs.includes("runc") && process.getuid?.() !== 0) missing.push("root");
  if (missing.length === 0 || process.env.CI) return false;
  console.warn(`Skipping tests that need ${missing.join(", ")}. .ci/run installs what they need.`);
  return true;
}

/** An OCI layout shaped like distroless, with Docker's media types and nothing to run. */
export async function tinyBase() {
  const files = {};
  const store = async (blob) => {
    files[blobPath(blob.digest)] = await blob.read();
    return descriptorOf(blob);
  };
  const manifests = [];
  for (const platform of [
    { architecture: "amd64" },
    { architecture: "arm64", variant: "v8" },
    { architecture: "s390x" },
  ].map((it) => ({ os: "linux", ...it }))) {
    const tar = await tarOf(new Map([["arch", Buffer.from(platform.architecture)]]));
    const run = { Entrypoint: ["/nodejs/bin/node"], Env: ["KEPT=yes"], User: "65532" };
    const config = await store(
      jsonBlob(MEDIA.config, { ...platform, config: run, rootfs: { type: "layers", diff_ids: [digestOf(tar)] } }),
    );
    const layers = [await store(blobOf(MEDIA.dockerLayer, gzipSync(tar)))];
    manifests.push({
      ...(await store(jsonBlob(MEDIA.dockerManifest, { schemaVersion: 2, config, layers }))),
      platform,
    });
  }
  const index = await store(jsonBlob(MEDIA.dockerIndex, { schemaVersion: 2, manifests }));
  return `oci:${scratch({ ...files, "index.json": JSON.stringify({ schemaVersion: 2, manifests: [index] }) })}`;
}

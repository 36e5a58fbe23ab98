import { gzipSync } from "fflate";
import type { BaseImage } from "./base-image.js";
import { blobOf, blobPath, descriptorOf, digestOf, type Image, jsonBlob, MEDIA, type PlatformImage } from "./model.js";
import type { Reference } from "./reference.js";
import { tarOf } from "./tar.js";

export const APP_DIR = "app";

const EPOCH = "1970-01-01T00:00:00Z";
const NON_ROOT = "65532:65532";

/** Distroless has Node as its entry point. Other bases have it on PATH. */
function nodeOf({ config }: BaseImage): string {
  const [program] = config.config?.Entrypoint ?? [];
  return program && /(^|\/)node$/.test(program) ? program : "node";
}

/** OpenShift picks the uid, which cannot enter another user's home. Any other directory may hold files that the code reads. */
function workingDirectoryOf({ config }: BaseImage): string {
  const { WorkingDir: own = "" } = config.config ?? {};
  return own === "" || /^\/(home|root)(\/|$)/.test(own) ? `/${APP_DIR}` : own;
}

/** Adds the same layer to each platform's base. `nodeArguments` start the program in it. */
export async function assembleImage(
  bases: readonly BaseImage[],
  files: ReadonlyMap<string, Buffer>,
  nodeArguments: readonly string[],
): Promise<Image> {
  const tar = await tarOf(files);
  // Node's own zlib gives other bytes on other versions and processors.
  const layer = blobOf(MEDIA.layer, Buffer.from(gzipSync(tar, { level: 9, mtime: 0 })));
  const platforms = bases.map((base): PlatformImage => {
    const { os, architecture, variant, rootfs, history, config: run } = base.config;
    // A kubelet can tell only from a number that the user is not root.
    const isNumericUser = /^[1-9]\d*(:|$)/.test(run?.User ?? "");
    const config = jsonBlob(MEDIA.config, {
      ...base.config,
      created: EPOCH,
      // All of it is the entry point, so that a container's `args` are the operator's flags.
      config: {
        ...run,
        Entrypoint: [nodeOf(base), ...nodeArguments],
        Cmd: undefined,
        User: isNumericUser ? run?.User : NON_ROOT,
        WorkingDir: workingDirectoryOf(base),
      },
      rootfs: { ...rootfs, diff_ids: [...rootfs.diff_ids, digestOf(tar)] },
      history: [...(history ?? base.layers.map(() => ({}))), { created: EPOCH, created_by: "kubewright build" }],
    });
    const layers = [...base.layers, layer];
    const manifest = jsonBlob(MEDIA.manifest, {
      schemaVersion: 2,
      mediaType: MEDIA.manifest,
      config: descriptorOf(config),
      layers: layers.map(descriptorOf),
    });
    return { platform: { os, architecture, variant }, manifest, config, layers };
  });
  const manifests = platforms.map(({ manifest, platform }) => ({ ...descriptorOf(manifest), platform }));
  const only = platforms.length === 1 ? platforms[0]?.manifest : undefined;
  return { root: only ?? jsonBlob(MEDIA.index, { schemaVersion: 2, mediaType: MEDIA.index, manifests }), platforms };
}

/** One tarball that is both an OCI layout and a Docker archive. The Docker half can name only one platform: the first. */
export async function archiveOf({ root, platforms }: Image, { host, path, version }: Reference): Promise<Buffer> {
  const name = `${host}/${path}:${version}`;
  const files = new Map<string, Buffer>();
  for (const blob of [root, ...platforms.flatMap(({ manifest, config, layers }) => [manifest, config, ...layers])]) {
    files.set(blobPath(blob.digest), await blob.read());
  }
  const annotations = { "io.containerd.image.name": name, "org.opencontainers.image.ref.name": version };
  const forDocker = platforms.slice(0, 1).map(({ config, layers }) => ({
    Config: blobPath(config.digest),
    RepoTags: [name],
    Layers: layers.map(({ digest }) => blobPath(digest)),
  }));
  const put = (file: string, value: unknown): unknown => files.set(file, Buffer.from(JSON.stringify(value)));
  put("oci-layout", { imageLayoutVersion: "1.0.0" });
  put("index.json", { schemaVersion: 2, mediaType: MEDIA.index, manifests: [{ ...descriptorOf(root), annotations }] });
  put("manifest.json", forDocker);
  return tarOf(files);
}

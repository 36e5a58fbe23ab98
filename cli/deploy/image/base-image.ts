import { readFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { getOrCreate } from "../../../runtime/core/collections.js";
import { InputError, show } from "../../../tooling/manifest/input-error.js";
import {
  type Blob,
  blobPath,
  type Descriptor,
  descriptorOf,
  formatPlatform,
  type ImageConfig,
  type Manifest,
  MEDIA,
  verified,
} from "./model.js";
import { parseReference } from "./reference.js";
import type { RegistryOptions } from "./registry-transport.js";
import { Repository } from "./repository.js";

export const DEFAULT_BASE = "gcr.io/distroless/nodejs24-debian13:nonroot";
const DEFAULT_PLATFORMS = ["linux/amd64", "linux/arm64"];
const MAX_INDEX_DEPTH = 4;

export interface BaseImage {
  readonly config: ImageConfig;
  readonly layers: readonly Blob[];
}

interface Store {
  readonly origin?: string;
  top(): Promise<Buffer>;
  manifest(digest: string): Promise<Buffer>;
  blob(digest: string): Promise<Buffer>;
}

function layoutStore(folder: string): Store {
  const read = (path: string): Promise<Buffer> =>
    readFile(join(folder, path)).catch(() =>
      Promise.reject(new InputError(`${folder} is not a whole OCI layout: it has no ${path}.`)),
    );
  const blob = async (digest: string): Promise<Buffer> => verified(await read(blobPath(digest)), digest);
  return { top: () => read("index.json"), manifest: blob, blob };
}

function registryStore(name: string, options: RegistryOptions): Store {
  const reference = parseReference(name);
  const repository = new Repository(reference, options);
  const blobs = new Map<string, Promise<Buffer>>();
  return {
    origin: repository.name,
    top: () => repository.manifest(reference.version),
    manifest: (digest) => repository.manifest(digest),
    // Several images share the base, which is downloaded once.
    blob: (digest) => getOrCreate(blobs, digest, () => repository.blob(digest)),
  };
}

const parse = <T>(bytes: Buffer): T => JSON.parse(bytes.toString()) as T;

/** `linux/arm64` takes any variant of it. */
const fits = (wanted: string, offered: string): boolean =>
  `${offered}/`.startsWith(`${wanted}/`) || `${offered}/v8` === wanted;

/** The base for each platform. Of the default platforms, those that the base lacks are left out. */
export async function loadBase(
  name: string,
  root: string,
  given: readonly string[] | undefined,
  options: RegistryOptions = {},
): Promise<BaseImage[]> {
  const wanted = [...new Set(given ?? DEFAULT_PLATFORMS)];
  const odd = wanted.find((platform) => !/^\w+\/\w+(\/\w+)?$/.test(platform));
  if (odd !== undefined) throw new InputError(`${show(odd)} is not a platform. Use a form such as linux/arm64.`);
  const store = name.startsWith("oci:")
    ? layoutStore(resolve(root, name.slice("oci:".length)))
    : registryStore(name, options);
  const offered = new Map<string, BaseImage | undefined>();

  const layerOf = (layer: Descriptor): Blob => ({
    ...descriptorOf(layer),
    // CRI-O and Podman refuse a mix of families. The bytes are the same in both.
    mediaType: layer.mediaType === MEDIA.dockerLayer ? MEDIA.layer : layer.mediaType,
    origin: store.origin,
    read: () => store.blob(layer.digest),
  });
  const visit = async ({ manifests = [], config, layers = [] }: Manifest, depth: number): Promise<void> => {
    for (const { digest, platform } of depth < MAX_INDEX_DEPTH ? manifests : []) {
      if (platform && !wanted.some((it) => fits(it, formatPlatform(platform)))) {
        offered.set(formatPlatform(platform), undefined);
      } else await visit(parse(await store.manifest(digest)), depth + 1);
    }
    if (!config) return;
    const image = { config: parse<ImageConfig>(await store.blob(config.digest)), layers: layers.map(layerOf) };
    const platform = formatPlatform(image.config);
    if (offered.get(platform)) {
      throw new InputError(`The base ${name} holds several images for ${platform}. Give one that holds one.`);
    }
    offered.set(platform, image);
  };
  await visit(parse(await store.top()), 0);

  const chosen = wanted.map((platform) => [...offered].find(([it]) => fits(platform, it))?.[1]);
  const missing = wanted.filter((_, index) => !chosen[index]);
  if (missing.length > (given ? 0 : wanted.length - 1)) {
    throw new InputError(
      `The base ${name} has no ${missing.join(" or ")}. It has: ${[...offered.keys()].join(", ")}. Choose with --platform.`,
    );
  }
  return chosen.filter((image) => image !== undefined);
}

import { resolve } from "node:path";
import { InputError, show } from "../../tooling/manifest/input-error.js";
import type { Reporter } from "../../generator/crd/read-crds.js";
import type { Project } from "../../generator/project/project.js";
import { typeErrors } from "../../generator/project/type-check.js";
import { applyChanges } from "../../generator/project/write-files.js";
import { bundleUnit, nodeArguments } from "./bundle/bundle.js";
import { DEFAULT_BASE, loadBase } from "./image/base-image.js";
import { APP_DIR, archiveOf, assembleImage } from "./image/image.js";
import { assertHosts } from "./image/insecure-hosts.js";
import { formatPlatform } from "./image/model.js";
import { parseReference } from "./image/reference.js";
import { Repository } from "./image/repository.js";
import { readPushedImages, recordPushedImages } from "./pushed-images.js";
import { declaredDigest, taggedImage, unitsOf } from "./units.js";

export interface BuildOptions {
  readonly combined?: boolean | undefined;
  readonly base?: string | undefined;
  readonly platform?: readonly string[] | undefined;
  readonly out?: string | undefined;
  readonly push?: string | undefined;
  readonly insecureRegistry?: readonly string[] | undefined;
}

export interface Built {
  readonly name: string;
  readonly digest: string;
  readonly platforms: readonly string[];
  readonly layerBytes: number;
  readonly archive: string | undefined;
  readonly pushed: { readonly image: string; readonly sent: number; readonly present: number } | undefined;
}

/** Yields each image once it is written or pushed. All are bundled first, so that a mistake in one publishes none. */
export async function* buildImages(project: Project, options: BuildOptions, reporter: Reporter): AsyncGenerator<Built> {
  const { root, config } = project;
  const { push, out = push === undefined ? "dist" : undefined } = options;
  if (push !== undefined && /:\/\/|@|\/[^/]*:/.test(push)) {
    throw new InputError(
      `--push is ${show(push)}. Give a repository with no scheme or tag, such as registry.example.com/team. The tag is image.tag in the config.`,
    );
  }
  assertHosts(options.insecureRegistry ?? []);
  const progress = (text: string): void => reporter.progress(text);
  const registries = { insecure: options.insecureRegistry, progress };
  const units = unitsOf(project, options.combined).map((unit) => ({
    unit,
    reference: parseReference(taggedImage(config, unit, push)),
  }));

  reporter.progress("Checking types");
  const errors = await typeErrors(root);
  if (errors) throw new InputError(`The project does not compile:\n${errors}`);
  const bundles = await Promise.all(units.map(({ unit }) => bundleUnit(project, unit)));
  const base = options.base ?? config.image?.base ?? DEFAULT_BASE;
  reporter.progress(`Reading ${base}`);
  const bases = await loadBase(base, root, options.platform ?? config.image?.platforms, registries);

  for (const [index, { unit, reference }] of units.entries()) {
    reporter.progress(`Building ${unit.name}`);
    const files = new Map([...(bundles[index] ?? [])].map(([name, bytes]) => [`${APP_DIR}/${name}`, bytes]));
    const image = await assembleImage(bases, files, nodeArguments(`/${APP_DIR}`));
    const { digest } = image.root;
    if (out !== undefined) {
      applyChanges(resolve(out), {
        write: new Map([[`${unit.name}.tar`, await archiveOf(image, reference)]]),
        remove: [],
      });
    }

    let pushed: Built["pushed"];
    if (push !== undefined) {
      const repository = new Repository(reference, registries);
      pushed = {
        image: `${repository.name}@${digest}`,
        ...(await repository.push(image, reference.version, progress)),
      };
    }
    if (pushed || !readPushedImages(root)[unit.name]?.image.endsWith(digest)) {
      recordPushedImages(root, {
        [unit.name]: pushed && {
          image: pushed.image,
          configured: taggedImage(config, unit),
          declared: declaredDigest(unit),
        },
      });
    }
    yield {
      name: unit.name,
      digest,
      platforms: image.platforms.map(({ platform }) => formatPlatform(platform)),
      layerBytes: image.platforms[0]?.layers.at(-1)?.size ?? 0,
      archive: out && `${out}/${unit.name}.tar`,
      pushed,
    };
  }
}

import { join } from "node:path";
import { own } from "../../runtime/core/json.js";
import type { Config } from "../../runtime/operator/config.js";
import type { Reporter } from "../../generator/crd/read-crds.js";
import { readJson } from "../../generator/project/own-package.js";
import { applyChanges } from "../../generator/project/write-files.js";
import { declaredDigest, taggedImage, type Unit } from "./units.js";

/** By unit: the `<repository>@<digest>` pushed, and the image that the config named then. `build --push` writes it, and `manifests` reads it. */
const PUSHED_IMAGES_FILE = ".kubewright/images.json";

interface Pushed {
  readonly image: string;
  readonly configured: string;
  /** The unit's `declaredDigest`. */
  readonly declared: string;
}

export type PushedImages = Readonly<Record<string, Pushed | undefined>>;

/** The pushed digest, which holds only while the config still names the image that it named at the push. Else the tag. */
export function imageOf(pushed: PushedImages, config: Config, unit: Unit, reporter: Reporter): string {
  const record = own(pushed, unit.name);
  const tagged = taggedImage(config, unit);
  if (record?.configured !== tagged) {
    reporter.warn(`${unit.name} has not been pushed, so its image is the tag ${tagged}. build --push pins a digest.`);
    return tagged;
  }
  if (record.declared !== declaredDigest(unit)) {
    reporter.warn(`The pinned image of ${unit.name} was built from other code than its RBAC. Run build --push again.`);
  }
  return record.image;
}

export function readPushedImages(root: string): PushedImages {
  return readJson<PushedImages>(join(root, PUSHED_IMAGES_FILE)) ?? {};
}

/** An undefined image forgets a digest that a newer, unpushed build has outdated. */
export function recordPushedImages(root: string, images: PushedImages): void {
  const [before, after] = [{}, images].map(
    (changes) => `${JSON.stringify({ ...readPushedImages(root), ...changes }, undefined, 2)}\n`,
  );
  if (before !== after) applyChanges(root, { write: new Map([[PUSHED_IMAGES_FILE, after ?? ""]]), remove: [] });
}

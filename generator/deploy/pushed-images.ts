import { join } from "node:path";
import { own } from "../../runtime/core/json.js";
import type { Config } from "../../runtime/operator/config.js";
import { readJson } from "../project/own-package.js";
import { applyChanges } from "../project/write-files.js";
import { taggedImage, type Unit } from "./units.js";

/** By unit: the `<repository>@<digest>` pushed, and the image that the config named then. `build --push` writes it, and `manifests` reads it. */
const PUSHED_IMAGES_FILE = ".kubewright/images.json";

export type PushedImages = Readonly<
  Record<string, { readonly image: string; readonly configured: string } | undefined>
>;

/** A digest holds only while the config still names the image that it named at the push. */
export function pinnedImage(pushed: PushedImages, config: Config, unit: Unit): string | undefined {
  const record = own(pushed, unit.name);
  return record?.configured === taggedImage(config, unit) ? record.image : undefined;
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

import { join } from "node:path";
import { readJson } from "../project/own-package.js";
import { applyChanges } from "../project/write-files.js";

/** From a unit's name to `<repository>@<digest>`. `build --push` writes it, and `manifests` reads it. */
export const PUSHED_IMAGES_FILE = ".kubewright/images.json";

export type PushedImages = Readonly<Record<string, string | undefined>>;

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

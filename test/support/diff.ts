import { readCrd } from "../../generator/crd/read-crd.js";
import { compareCrds } from "../../generator/diff/compare-crds.js";
import { definitionOf } from "../../generator/diff/definition.js";

export const modelOf = (manifest) => readCrd(manifest, "crd.yaml", () => undefined);

function side(manifests) {
  return new Map([manifests].flat().map((it) => [it.metadata.name, definitionOf(modelOf(it), "crd.yaml")]));
}

/** Each side is a CRD, or a list of them. */
export const diff = (old, next) => compareCrds(side(old), side(next));

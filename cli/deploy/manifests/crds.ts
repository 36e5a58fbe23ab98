// A project's CRDs as they are installed.
import type { JsonObject } from "../../../runtime/core/json.js";
import { type ObjectMeta, type StringMap, withoutServerFields } from "../../../runtime/resource/metadata.js";

/** On a CRD: the project's version, without a suffix. Only a later one may take a field away. */
export const RELEASE = "kubewright.dev/release";

const ARGO_OPTIONS = "argocd.argoproj.io/sync-options";

/** A CRD saved with `kubectl get -o yaml` could not be applied as it is. */
function withoutExportedFields(manifest: JsonObject): JsonObject {
  const metadata = manifest.metadata as ObjectMeta;
  const exported = metadata.uid ?? metadata.resourceVersion ?? metadata.managedFields;
  return exported ? { ...manifest, metadata: withoutServerFields(metadata), status: undefined } : manifest;
}

/** An option that the CRD's author has set stays as it is. */
function withArgoOptions(annotations: StringMap, options: readonly string[]): StringMap {
  const theirs = annotations[ARGO_OPTIONS]?.split(",").map((option) => option.trim()) ?? [];
  const keyOf = (option: string): string | undefined => option.split("=")[0];
  const added = options.filter((option) => !theirs.some((it) => keyOf(it) === keyOf(option)));
  return { ...annotations, [ARGO_OPTIONS]: [...theirs, ...added].join(",") };
}

/** Keeps Argo CD and Flux from deleting the CRD, and so all its resources. */
export function neverPruned(annotations: StringMap): StringMap {
  const ofFlux = { "kustomize.toolkit.fluxcd.io/prune": "disabled" };
  return withArgoOptions({ ...ofFlux, ...annotations }, ["Prune=false", "Delete=false"]);
}

export function annotationsOf(crd: JsonObject): StringMap {
  return (crd.metadata as ObjectMeta).annotations ?? {};
}

export function withAnnotations(crd: JsonObject, annotations: unknown): JsonObject {
  return { ...crd, metadata: { ...(crd.metadata as ObjectMeta), annotations } };
}

export function releasedCrd(manifest: JsonObject, version: string): JsonObject {
  const crd = withoutExportedFields(manifest);
  const { preserveUnknownFields, ...spec } = crd.spec as JsonObject;
  // If the CRD is refused, Argo CD then changes nothing else.
  const annotations = { "argocd.argoproj.io/sync-wave": "-1", ...annotationsOf(crd), [RELEASE]: version };
  return {
    // A client-side apply copies the CRD into an annotation, where a large one does not fit.
    ...withAnnotations(crd, withArgoOptions(annotations, ["ServerSideApply=true"])),
    // The server does not store false, so Argo CD would show it as a difference for ever.
    spec: preserveUnknownFields ? crd.spec : spec,
  };
}

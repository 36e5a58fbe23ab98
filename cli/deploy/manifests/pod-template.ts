// Merges the config's `deployment.podTemplate` into one of ours.
import { isObject, own, valueAt } from "../../../runtime/core/json.js";
import { InputError, show } from "../../../tooling/manifest/input-error.js";
import type { PodTemplateSpec } from "../../../runtime/resource/kinds.generated.js";
import { CONFIG_FILE } from "../../../generator/emit/layout.js";

/** What tells the items of a list apart. Any other list is replaced. */
const MERGE_KEYS: Readonly<Record<string, string>> = {
  containers: "name",
  initContainers: "name",
  volumes: "name",
  env: "name",
  imagePullSecrets: "name",
  volumeMounts: "mountPath",
  ports: "containerPort",
};

function mergeList(ours: readonly unknown[], theirs: readonly unknown[], list: string, key: string): unknown[] {
  const merged = new Map(ours.map((item) => [valueAt(item, [key]), item]));
  for (const item of theirs) {
    const identity = valueAt(item, [key]);
    if (identity === undefined) throw mistake(`has an item of ${list} with no ${key}. Give it one`);
    // A variable or a volume has one source, so the two cannot be mixed.
    merged.set(identity, list === "containers" ? merge(merged.get(identity), item) : item);
  }
  return [...merged.values()];
}

function merge(ours: unknown, theirs: unknown, name = ""): unknown {
  const key = own(MERGE_KEYS, name);
  if (key && Array.isArray(theirs)) return mergeList(Array.isArray(ours) ? ours : [], theirs, name, key);
  if (key && isObject(theirs)) throw mistake(`has ${name} that is not a list. Write [{ ${key}: ... }]`);
  if (!isObject(ours) || !isObject(theirs)) return theirs ?? ours;
  const keys = Object.keys({ ...ours, ...theirs });
  return Object.fromEntries(keys.map((it) => [it, merge(own<unknown>(ours, it), own<unknown>(theirs, it), it)]));
}

function mistake(what: string): InputError {
  return new InputError(`${CONFIG_FILE}: deployment.podTemplate ${what}.`);
}

export function withPodTemplate(ours: PodTemplateSpec, theirs: object | undefined): PodTemplateSpec {
  const merged = merge(ours, theirs) as PodTemplateSpec;
  const imageless = merged.spec?.containers.find(({ image }) => !image);
  if (imageless) {
    throw mistake(`adds the container ${show(imageless.name)} with no image. To change ours, call it "operator"`);
  }
  const taken = Object.entries(ours.metadata?.labels ?? {}).find(
    ([key, value]) => merged.metadata?.labels?.[key] !== value,
  );
  if (taken) throw mistake(`sets the label ${taken[0]}, by which our pods are found. Use another`);
  return merged;
}

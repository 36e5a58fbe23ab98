// A Pod's spec cannot change but for a few fields, so this lists those.
import { jsonEqual } from "../../../core/json.js";
import type { Container, PodSpec } from "../../../resource/kinds.generated.js";
import type { Sides } from "./fields.js";

const CONTAINER_LISTS = ["containers", "initContainers"] as const;

function named<T extends { readonly name: string }>(list: readonly T[] | undefined, name: string): T | undefined {
  return list?.find((it) => it.name === name);
}

function hasAll(list: readonly unknown[] = [], wanted: readonly unknown[] = []): boolean {
  return wanted.every((item) => list.some((it) => jsonEqual(it, item)));
}

/** Only a write to `resize` can change a container's resources. */
function isResize({ old, sent }: Sides<PodSpec>): boolean {
  return CONTAINER_LISTS.some((list) =>
    sent[list]?.some(({ name, resources }) => !jsonEqual(resources, named(old[list], name)?.resources)),
  );
}

/** `base`, with those of the mutator's changes that an update can make. */
function withMutableFields(base: PodSpec, sides: Sides<PodSpec>, resizes: boolean): PodSpec {
  const { old, sent, mutated } = sides;
  const containersOf = (list: (typeof CONTAINER_LISTS)[number]): Container[] | undefined =>
    base[list]?.map((container) => {
      const { image, resources, resizePolicy } = named(mutated[list], container.name) ?? container;
      return { ...container, image, ...(resizes && { resources, resizePolicy }) };
    });
  const pick = <Key extends keyof PodSpec>(key: Key, isAllowed: boolean): PodSpec[Key] =>
    (isAllowed ? mutated : sent)[key];
  const isGated = (old.schedulingGates?.length ?? 0) > 0;
  const deadline = (spec: PodSpec): number => spec.activeDeadlineSeconds ?? Infinity;
  return {
    ...base,
    containers: containersOf("containers"),
    initContainers: containersOf("initContainers"),
    ephemeralContainers: sent.ephemeralContainers?.map((it) =>
      named(old.ephemeralContainers, it.name) ? it : (named(mutated.ephemeralContainers, it.name) ?? it),
    ),
    activeDeadlineSeconds: pick("activeDeadlineSeconds", deadline(mutated) <= deadline(old)),
    tolerations: pick("tolerations", hasAll(mutated.tolerations, old.tolerations)),
    schedulingGates: pick("schedulingGates", hasAll(old.schedulingGates, mutated.schedulingGates)),
    nodeSelector: pick("nodeSelector", isGated),
    affinity: pick("affinity", isGated),
  } as PodSpec;
}

/** The spec to store, of those that the writer and the mutator ask for. */
export function updatablePodSpec(sides: Sides<PodSpec>): PodSpec {
  const resizes = isResize(sides);
  // A writer that replaces a Pod from its own manifest relies on the mutator to add again what it added at first.
  const isValid = jsonEqual(withMutableFields(sides.old, { ...sides, sent: sides.old }, resizes), sides.mutated);
  return isValid ? sides.mutated : withMutableFields(sides.sent, sides, resizes);
}

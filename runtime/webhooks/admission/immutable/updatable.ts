// An object that is older than its mutator would otherwise be refused every update, for a change that nobody sent.
import jsonPatch from "fast-json-patch";
import { cloneJson, type JsonObject } from "../../../core/json.js";
import { type Kind, resourceName } from "../../../resource/kind.js";
import type { PodSpec } from "../../../resource/kinds.generated.js";
import type { JsonSchema } from "../../../schema/schema.js";
import type { AdmissionRequest } from "../context.js";
import type { Mutated } from "../judge.js";
import { builtInImmutables } from "./built-in.js";
import { restored, type Sides } from "./fields.js";
import { updatablePodSpec } from "./pod.js";
import { immutablesIn } from "./transition-rules.js";

function updatablePod({ old, sent, mutated }: Sides<JsonObject>): JsonObject {
  const specs = { old: old.spec, sent: sent.spec, mutated: mutated.spec } as Sides<PodSpec>;
  return { ...mutated, spec: updatablePodSpec(specs) };
}

/** Leaves out the changes that an update cannot make. It asks for the CRD's schema only if that can matter. */
export async function updatable(
  said: Mutated,
  kind: Kind,
  { oldObject, object }: AdmissionRequest,
  readSchema: () => Promise<JsonSchema | undefined>,
): Promise<Mutated> {
  if (!oldObject || said.patch.every(({ path }) => path.startsWith("/metadata/"))) return said;
  const sides = { old: oldObject, sent: object, mutated: said.object } as Sides<JsonObject>;
  const fields = [...builtInImmutables(kind, sides), ...immutablesIn((await readSchema()) ?? {})];
  const result =
    resourceName(kind) === "pods"
      ? updatablePod(sides)
      : fields.reduce<unknown>((mutated, field) => restored({ ...sides, mutated }, field), said.object);
  const kept = cloneJson(result as object);
  return { ...said, object: kept, patch: jsonPatch.compare(sides.sent, kept) };
}

import { valueAt } from "../core/json.js";
import type { ScalePaths } from "./crd.js";
import { invalid, type PlacedFault } from "./faults.js";

const MAX_REPLICAS = 2 ** 31 - 1;

const isCount = (value: unknown): boolean =>
  Number.isInteger(value) && Number(value) >= 0 && Number(value) <= MAX_REPLICAS;
const COUNT_RULE = `must be a whole number from 0 to ${MAX_REPLICAS}, as the scale subresource reads it`;

/** The scale subresource puts limits of its own on the fields that it reads. */
export function scaleFaults(resource: unknown, scale: ScalePaths = {}): PlacedFault[] {
  const fields = [
    { at: scale.specReplicasPath, fits: isCount, rule: COUNT_RULE },
    { at: scale.statusReplicasPath, fits: isCount, rule: COUNT_RULE },
    { at: scale.labelSelectorPath, fits: (value: unknown) => typeof value === "string", rule: "must be a string" },
  ];
  return fields.flatMap(({ at, fits, rule }) => {
    if (!at) return [];
    const path = at.split(".").slice(1);
    const value = valueAt(resource, path);
    return value === undefined || fits(value) ? [] : [{ ...invalid(value, rule), path }];
  });
}

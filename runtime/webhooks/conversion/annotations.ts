// Where an object carries what its version cannot hold: `conversion.kubewright.dev/<version>.<digest of the path>` for each
// loss, and `conversion.kubewright.dev/<version>` for how many there are.
import { digest, isObject } from "../../core/json.js";
import type { StringMap } from "../../resource/metadata.js";
import { OBJECT_HEADER } from "../../schema/prune.js";
import type { LargeIntegers } from "../large-integers.js";
import type { Loss } from "./losses.js";

export interface Saved {
  readonly losses: readonly Loss[];
  /** The keys of annotations that cannot be read. */
  readonly malformed: readonly string[];
  /** False if some were removed, as server-side apply does to ask what an object would be without a field. */
  readonly isComplete: boolean;
  /** The annotations without those of this version. */
  readonly others: StringMap;
}

/** A key's name has room for 63 characters. */
function countKey(version: string): string {
  return `conversion.kubewright.dev/${version.length > 50 ? digest(version, 12) : version}`;
}

function isStep(step: unknown): boolean {
  return typeof step === "string" || (isObject(step) && isObject(step.keys) && Number.isInteger(step.index));
}

function parseLoss(text: string, json: LargeIntegers): Loss | undefined {
  try {
    const loss = json.parse(text);
    if (!isObject(loss) || !Number.isInteger(loss.within) || !Array.isArray(loss.path)) return undefined;
    const path: unknown[] = loss.path;
    const isInBody = typeof path[0] === "string" && !OBJECT_HEADER.includes(path[0]);
    return isInBody && path.every(isStep) ? (loss as unknown as Loss) : undefined;
  } catch {
    return undefined;
  }
}

export function readSaved(annotations: StringMap, version: string, json: LargeIntegers): Saved {
  const key = countKey(version);
  const entries = Object.entries(annotations);
  if (!entries.some(([name]) => name.startsWith(key))) {
    return { losses: [], malformed: [], isComplete: true, others: annotations };
  }
  const parsed = entries.flatMap(([name, text = ""]) =>
    name.startsWith(`${key}.`) ? [{ name, loss: parseLoss(text, json) }] : [],
  );
  return {
    losses: parsed.flatMap(({ loss }) => loss ?? []),
    malformed: parsed.flatMap(({ name, loss }) => (loss ? [] : name)),
    isComplete: !(Number(annotations[key]) > parsed.length),
    others: Object.fromEntries(entries.filter(([name]) => name !== key && !name.startsWith(`${key}.`))),
  };
}

export function annotationsFor(losses: readonly Loss[], version: string, json: LargeIntegers): StringMap {
  const key = countKey(version);
  const entries = losses.map((loss) => {
    const place = loss.path.map((step) => (typeof step === "string" ? step : step.keys));
    return [`${key}.${digest(json.stringify(place), 12)}`, json.stringify(loss)] as const;
  });
  return { [key]: String(losses.length), ...Object.fromEntries(entries) };
}

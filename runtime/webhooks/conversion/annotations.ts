// Where an object carries what its version cannot hold: `conversion.kubewright.dev/<version>.<digest of the path>` for each
// loss, and `conversion.kubewright.dev/<version>` for how many there are, or for the word `too-large`.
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

const PREFIX = "conversion.kubewright.dev/";
const SET_ASIDE = `${PREFIX}not-restored.`;
const TOO_LARGE = "too-large";
/** In place of the count, it is how a person gives up what is saved of a version. */
export const DISCARD = "discard";
const MAX_BYTES = 256 * 1024;

/** A key's name has room for 63 characters. */
export function countKey(version: string): string {
  return `${PREFIX}${version.length > 50 ? digest(version, 12) : version}`;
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
    const isOrder = loss.order === undefined || Array.isArray(loss.order);
    return isInBody && isOrder && path.every(isStep) ? (loss as unknown as Loss) : undefined;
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
    name.startsWith(`${key}.`) && annotations[key] !== DISCARD ? [{ name, loss: parseLoss(text, json) }] : [],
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

/** Keeps saved values that cannot be put back, for a person to recover. Nothing reads or removes them. */
export function setAside(losses: readonly Loss[], version: string, json: LargeIntegers): StringMap {
  const texts = losses.map(({ path, was }) => json.stringify({ version, path, was }));
  return Object.fromEntries(texts.map((text) => [`${SET_ASIDE}${digest(text, 12)}`, text]));
}

const isSaved = (name: string): boolean => name.startsWith(PREFIX) && !name.startsWith(SET_ASIDE);

/** Those that hold the saved values of any version. */
export function savedIn(annotations: StringMap): StringMap {
  return Object.fromEntries(Object.entries(annotations).filter(([name]) => isSaved(name)));
}

export function withoutSaved(annotations: StringMap): StringMap {
  return Object.fromEntries(Object.entries(annotations).filter(([name]) => !isSaved(name)));
}

/** Whether `after` lacks this version's count, or holds less than its count says. A whole other set is a client's choice. */
export function hasLostSome(before: StringMap, after: StringMap, version: string): boolean {
  const key = countKey(version);
  if (before[key] === undefined) return false;
  return !(Number(after[key]) <= Object.keys(after).filter((name) => name.startsWith(`${key}.`)).length);
}

export function fits(annotations: StringMap): boolean {
  let bytes = 0;
  for (const key in annotations) bytes += key.length + Buffer.byteLength(annotations[key] ?? "");
  return bytes <= MAX_BYTES;
}

/** Without anything saved, and with the mark that only `version` holds the object whole. */
export function markedTooLarge(annotations: StringMap, version: string): StringMap {
  return { ...withoutSaved(annotations), [countKey(version)]: TOO_LARGE };
}

export function isMarkedTooLarge(annotations: StringMap, version: string): boolean {
  return annotations[countKey(version)] === TOO_LARGE;
}

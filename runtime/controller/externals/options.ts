// What follows from an external's options, and from those of one `ctx.ensure`. Pure.
import { digest, isObject, jsonEqual } from "../../core/json.js";
import { contentOf, type StoredObject } from "../../resource/metadata.js";
import type { EnsureOptions, ExternalDefinition, ThingOptions } from "../define/external.js";
import type { Thing } from "../records/things.js";

export const DEFAULT_APPEARS_WITHIN_MS = 10_000;
export const DEFAULT_POLL_MS = 300_000;

export function findOptionsMistake(
  external: ExternalDefinition,
  { adopt, onDelete }: ThingOptions,
): string | undefined {
  if (![undefined, "delete", "keep"].includes(onDelete)) return 'onDelete must be "delete" or "keep"';
  return adopt && external.foundBy === "id" ? 'nothing can be found to adopt under foundBy: "id"' : undefined;
}

export function isDisposable(external: ExternalDefinition, options: EnsureOptions): boolean {
  return options.disposable ?? external.disposable ?? false;
}

/** The mark keeps a weak secret in the spec from being guessed. */
export function specDigest(resource: StoredObject, { mark }: Thing): string {
  return digest([mark, contentOf(resource)], 16);
}

/** The thing, with what the options say of it now. */
export function withOptions(
  thing: Thing,
  external: ExternalDefinition,
  options: EnsureOptions,
  resource: StoredObject,
): Thing {
  const disposable = isDisposable(external, options);
  const keep = (options.onDelete ?? external.onDelete ?? (thing.adopted ? "keep" : "delete")) === "keep";
  const mayFollowSpec = "onDelete" in options && !keep && !disposable;
  const chosen = (["disposable", "onDelete"] as const).filter((name) => options[name] !== undefined);
  return {
    ...thing,
    chosen: chosen.length > 0 ? chosen : undefined,
    as: options.as,
    disposable: disposable || undefined,
    keep: keep || undefined,
    deleteChosenFor: mayFollowSpec ? specDigest(resource, thing) : undefined,
    replaced: undefined,
  };
}

/** For a thing that the run has not ensured. Of its record and its external, the more careful counts. */
export function isPrecious({ disposable, chosen }: Thing, external: ExternalDefinition | undefined): boolean {
  return !disposable || (external !== undefined && !external.disposable && !chosen?.includes("disposable"));
}

/** As for `isPrecious`, the more careful counts. */
export function isKept({ keep, chosen }: Thing, external: ExternalDefinition | undefined): boolean {
  return keep === true || (external?.onDelete === "keep" && !chosen?.includes("onDelete"));
}

/** Words for how a thing differs from what is wanted, without any value. Undefined if it is current. */
export function differenceOf(external: ExternalDefinition, want: unknown, state: unknown): string | undefined {
  if (external.isCurrent) return external.isCurrent(want, state) ? undefined : "isCurrent is false";
  if (!isObject(want) || !isObject(state)) return undefined;
  const fields = Object.keys(want).filter(
    (field) => want[field] !== undefined && field in state && !jsonEqual(asJson(want[field]), asJson(state[field])),
  );
  return differenceIn(fields);
}

export function differenceIn(fields: readonly string[]): string | undefined {
  return fields.length > 0 ? `it differs in ${fields.join(", ")}` : undefined;
}

/** Dates and big integers become text, so that they compare by value. */
export function asJson(value: unknown): unknown {
  const withDigits = (_key: string, item: unknown): unknown => (typeof item === "bigint" ? String(item) : item);
  return JSON.parse(JSON.stringify(value ?? null, withDigits));
}

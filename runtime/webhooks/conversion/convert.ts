// Converts one object between any two versions, by way of the hub, and loses nothing. Pure.
import { formatPath, isObject, type JsonObject, own } from "../../core/json.js";
import type { ObjectMeta, StringMap } from "../../resource/metadata.js";
import { applyDefaults } from "../../schema/defaults.js";
import { LargeIntegers } from "../large-integers.js";
import { annotationsFor, readSaved } from "./annotations.js";
import type { ConversionDefinition, Converter, SpokeVersion, Version } from "./define.js";
import { fitsSchema, lossesOf, restore } from "./losses.js";
import { bodyOf, lacksDefaults, type Shape } from "./shape.js";

const MAX_ANNOTATION_BYTES = 256 * 1024;

export interface ConvertOptions {
  /** What the object was parsed with. */
  readonly json?: LargeIntegers;
  /** Hears of each saved value that is not restored: the path, or else the annotation's key. */
  readonly onIgnored?: (what: string) => void;
}

interface Travelling {
  readonly body: JsonObject;
  readonly annotations: StringMap;
  /**
   * False for the parts of objects that server-side apply sends. They get no defaults, or a field that was
   * dropped would seem to be still there, and would keep its old value.
   */
  readonly isWhole: boolean;
}

interface Hop {
  readonly from: Version;
  readonly to: Version;
  readonly there: Converter;
  readonly back: Converter;
}

function run(converter: Converter, body: JsonObject, from: Version, to: Version): JsonObject {
  const given = converter(bodyOf(body, from.shape));
  if (!isObject(given) || given instanceof Promise) {
    throw new TypeError(`The converter from ${from.name} to ${to.name} must return an object, and cannot be async.`);
  }
  const result = bodyOf(given, to.shape);
  // `{ spec: { ...spec } }` is no reason for an object to gain a spec.
  for (const [key, value] of Object.entries(result)) {
    if (own(body, key) === undefined && isObject(value) && Object.keys(value).length === 0) delete result[key];
  }
  return result;
}

function hop(
  object: Travelling,
  { from, to, there, back }: Hop,
  { json, onIgnored }: Required<ConvertOptions>,
): Travelling {
  const saved = readSaved(object.annotations, to.name, json);
  const unfit = saved.losses.filter((loss) => !fitsSchema(loss, to.schema));
  for (const key of saved.malformed) onIgnored(key);
  for (const { path } of unfit) {
    onIgnored(formatPath(path.map((step) => (typeof step === "string" ? step : step.index))));
  }

  const isWhole = object.isWhole && saved.isComplete;
  const body = run(there, object.body, from, to);
  // This is not pruned: during a rollout, the CRD may have fields that this release does not know yet.
  restore(
    body,
    saved.losses.filter((loss) => !unfit.includes(loss)),
  );
  if (isWhole && to.shape.holdsDefaults) applyDefaults(body, to.schema);

  const losses = lossesOf(object.body, run(back, body, to, from), from.schema, isWhole);
  // Whatever a client copied from another version of this object is outdated.
  const { others } = readSaved(saved.others, from.name, json);
  // A part always gets the count, even of 0, or the server would take that key away with the field that it is dropping.
  const annotations =
    losses.length > 0 || !isWhole ? { ...others, ...annotationsFor(losses, from.name, json) } : others;
  return { body, annotations, isWhole };
}

function spokeAt({ hub, spokes, kind }: ConversionDefinition, apiVersion: unknown): SpokeVersion | undefined {
  const spoke = spokes.find((it) => it.kind.apiVersion === apiVersion);
  if (spoke || apiVersion === hub.kind.apiVersion) return spoke;
  throw new Error(
    `This release has no spoke for ${String(apiVersion)} ${kind.kind}. Deploy a converter before its version is served.`,
  );
}

function assertFits(annotations: StringMap, apiVersion: string): void {
  const bytes = Object.entries(annotations).reduce(
    (sum, [key, value = ""]) => sum + key.length + Buffer.byteLength(value),
    0,
  );
  if (bytes > MAX_ANNOTATION_BYTES) {
    throw new Error(
      `What ${apiVersion} cannot hold of this object needs more than the 256 KiB that annotations may take. Use another version for it.`,
    );
  }
}

/**
 * The server defaults every real object, though a create then drops its status. A part that lacks no defaulted field
 * passes for whole, which is why versions should share their defaults.
 */
function seemsWhole(body: JsonObject, shape: Shape): boolean {
  return !lacksDefaults({ status: null, ...body }, shape);
}

/** It does not change `object`. */
export function convert(
  definition: ConversionDefinition,
  object: JsonObject,
  apiVersion: string,
  options: ConvertOptions = {},
): JsonObject {
  const { hub } = definition;
  const [source, target] = [spokeAt(definition, object.apiVersion), spokeAt(definition, apiVersion)];
  if (source === target) return object;
  const settings = { json: options.json ?? new LargeIntegers(), onIgnored: options.onIgnored ?? (() => undefined) };
  const { annotations: given, ...metadata } = (object.metadata ?? {}) as ObjectMeta;
  const { shape } = source ?? hub;
  const body = bodyOf(object, shape, "keep");

  let travelling: Travelling = { body, annotations: given ?? {}, isWhole: seemsWhole(body, shape) };
  if (source) {
    travelling = hop(travelling, { from: source, to: hub, there: source.toHub, back: source.fromHub }, settings);
  }
  if (target) {
    travelling = hop(travelling, { from: hub, to: target, there: target.fromHub, back: target.toHub }, settings);
  }
  const { annotations } = travelling;
  assertFits(annotations, apiVersion);
  const hasAnnotations = Object.keys(annotations).length > 0;
  return {
    apiVersion,
    kind: object.kind,
    metadata: hasAnnotations ? { ...metadata, annotations } : metadata,
    ...travelling.body,
  };
}

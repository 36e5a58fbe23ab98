// Converts one object between any two versions, by way of the hub, and loses nothing. Pure.
import type { JsonObject } from "../../core/json.js";
import type { ObjectMeta, StringMap } from "../../resource/metadata.js";
import type { Path } from "../../schema/schema.js";
import { LargeIntegers } from "../large-integers.js";
import { annotationsFor, fits, isMarkedTooLarge, markedTooLarge, readSaved, setAside } from "./annotations.js";
import type { ConversionDefinition, SpokeVersion, Version } from "./definition.js";
import { fitsSchema } from "./fits-schema.js";
import { convertBody, type Hop } from "./hop.js";
import { type Loss, lossesOf } from "./losses.js";
import { bodyOf, lacksDefaults, type Shape } from "./shape.js";

/** Up to this size, a list or a map is saved leaf by leaf, unless the object then has no room. */
const MAX_BYTES_OF_LEAVES = 64 * 1024;

/** A saved value that was not put back. */
export interface NotRestored {
  /** The version that has the value. */
  readonly version: Version;
  /** In that version. For an annotation that cannot be read, it is the annotation's own. */
  readonly path: Path;
  /** `conflict`: a client's edit leaves no place for it. `invalid`: it does not fit the version's schema. */
  readonly reason: "conflict" | "invalid";
}

export interface Outcome {
  readonly object: JsonObject;
  readonly notRestored: readonly NotRestored[];
}

interface InConversion {
  readonly body: JsonObject;
  readonly annotations: StringMap;
  /**
   * False for the parts of objects that server-side apply sends. They get no defaults, or a field that was
   * dropped would seem to be still there, and would keep its old value.
   */
  readonly isWhole: boolean;
  readonly notRestored: readonly NotRestored[];
}

interface Settings {
  readonly json: LargeIntegers;
  readonly uid: string;
  readonly maxBytes: number;
}

const plainPath = ({ path }: Loss): Path => path.map((step) => (typeof step === "string" ? step : step.index));

function convertStep(object: InConversion, hop: Hop, { json, uid, maxBytes }: Settings): InConversion {
  const { from, to } = hop;
  const saved = readSaved(object.annotations, to.name, json);
  const isWhole = object.isWhole && saved.isComplete;
  // A copy of an object inherits its annotations, but not its status.
  const own = saved.losses.filter((loss) => (loss.uid ?? uid) === uid);
  const unfit = new Set(own.filter((loss) => !fitsSchema(loss, to.schema)));
  const fitting = own.filter((loss) => !unfit.has(loss));
  const { body, returned, conflicts } = convertBody(object.body, fitting, hop, isWhole);

  const losses = lossesOf(object.body, returned, from.schema, maxBytes).map((loss) =>
    loss.path[0] === "status" ? { ...loss, uid } : loss,
  );
  const left = new Set([...unfit, ...conflicts.flatMap((it) => it.saved)]);
  const annotations = {
    // Whatever a client copied from another version of this object is outdated.
    ...readSaved(saved.others, from.name, json).others,
    // A part always gets the count, even of 0, or the server would take that key away with the field that it is dropping.
    ...((losses.length > 0 || !isWhole) && annotationsFor(losses, from.name, json)),
    ...(isWhole && left.size > 0 && setAside([...left], to.name, json)),
  };
  const invalid = [...saved.malformed.map((key) => ["metadata", "annotations", key]), ...[...unfit].map(plainPath)];
  const notRestored = [
    ...object.notRestored,
    ...invalid.map((path) => ({ version: to, path, reason: "invalid" as const })),
    ...conflicts.map(({ path }) => ({ version: to, path, reason: "conflict" as const })),
  ];
  return { body, annotations, isWhole, notRestored };
}

export function versionsOf({ hub, spokes }: ConversionDefinition): Version[] {
  return [hub, ...spokes];
}

function spokeAt({ hub, spokes, kind }: ConversionDefinition, apiVersion: unknown): SpokeVersion | undefined {
  const spoke = spokes.find((it) => it.kind.apiVersion === apiVersion);
  if (spoke || apiVersion === hub.kind.apiVersion) return spoke;
  throw new Error(
    `This release has no spoke for ${String(apiVersion)} ${kind.kind}. Deploy a converter before its version is served.`,
  );
}

function tooLarge(lacking: Version, holding: Version): Error {
  return new Error(
    `What ${lacking.name} cannot hold of this object needs more than the 256 KiB that annotations may take. ${
      lacking.mayBeStorage
        ? `Make it smaller, or make ${holding.name} the storage version.`
        : `Write it through ${holding.name}. For a server-side apply, first move each field manager of ${lacking.name} there too.`
    }`,
  );
}

/**
 * The server defaults every real object, though a create then drops its status. A part that lacks no defaulted field
 * passes for whole, which is why versions must share their defaults.
 */
function seemsWhole(body: JsonObject, shape: Shape): boolean {
  return !lacksDefaults({ status: null, ...body }, shape);
}

/**
 * It does not change `object`. `json` is what that was parsed with.
 * An object that is too large for a version that is never stored can be read there, and cannot be converted back.
 */
export function convert(
  definition: ConversionDefinition,
  object: JsonObject,
  apiVersion: string,
  json = new LargeIntegers(),
): Outcome {
  const { hub } = definition;
  const [source, target] = [spokeAt(definition, object.apiVersion), spokeAt(definition, apiVersion)];
  if (source === target) return { object, notRestored: [] };
  const [first, last] = [source ?? hub, target ?? hub];
  const { annotations: given = {}, ...metadata } = (object.metadata ?? {}) as ObjectMeta;
  const holding = versionsOf(definition).find(({ name }) => isMarkedTooLarge(given, name));
  if (holding) throw tooLarge(first, holding);

  const hops = [
    ...(source ? [{ from: source, to: hub, there: source.toHub, back: source.fromHub }] : []),
    ...(target ? [{ from: hub, to: target, there: target.fromHub, back: target.toHub }] : []),
  ];
  const body = bodyOf(object, first.shape, "keep");
  const start: InConversion = { body, annotations: given, isWhole: seemsWhole(body, first.shape), notRestored: [] };
  const convertWith = (maxBytes: number): InConversion =>
    hops.reduce((it, hop) => convertStep(it, hop, { json, uid: metadata.uid ?? "", maxBytes }), start);

  let end = convertWith(MAX_BYTES_OF_LEAVES);
  if (!fits(end.annotations)) end = convertWith(0);
  if (!fits(end.annotations)) {
    end = { ...end, annotations: markedTooLarge(end.annotations, first.name) };
    if (last.mayBeStorage || !fits(end.annotations)) throw tooLarge(last, first);
  }
  const { annotations, notRestored } = end;
  const annotated = Object.keys(annotations).length > 0 ? { ...metadata, annotations } : metadata;
  return { object: { apiVersion, kind: object.kind, metadata: annotated, ...end.body }, notRestored };
}

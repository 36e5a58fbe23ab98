// What can be wrong with the conversion of one object to one other version.
import { messageOf } from "../../runtime/core/errors.js";
import {
  cloneJson,
  firstDifference,
  formatPath,
  type JsonObject,
  jsonEqual,
  setKey,
  valueAt,
} from "../../runtime/core/json.js";
import { applyDefaults } from "../../runtime/schema/defaults.js";
import { describeProblem } from "../../runtime/schema/problem.js";
import { OBJECT_HEADER } from "../../runtime/schema/prune.js";
import type { Path } from "../../runtime/schema/schema.js";
import { findNodes } from "../../runtime/schema/walk.js";
import { convert } from "../../runtime/webhooks/conversion/convert.js";
import type { ConversionDefinition, Version } from "../../runtime/webhooks/conversion/definition.js";
import { errorsIn, without } from "./valid.js";

export interface Trip {
  readonly definition: ConversionDefinition;
  readonly from: Version;
  readonly to: Version;
  /** Paths, with `[]` for any item, whose values need not be carried over. */
  readonly ignore: readonly string[];
}

/** Each case is converted again for each of these, so a large object is only sampled. */
const MAX_PARTS = 60;
const MAX_EDITS = 8;

function sampleOf<T>(all: readonly T[], most: number): T[] {
  const stride = Math.ceil(all.length / most);
  return all.filter((_, index) => index % stride === 0);
}

function nodesOf(object: JsonObject, { schema }: Version): ReturnType<typeof findNodes> {
  return findNodes(object, schema, () => true).filter(
    ({ path }) => path.length > 0 && !OBJECT_HEADER.includes(String(path[0])),
  );
}

function scalarsOf(object: JsonObject, version: Version): Path[] {
  return nodesOf(object, version).flatMap(({ path, value }) => (typeof value === "object" ? [] : [path]));
}

const nameOf = (path: Path): string => formatPath(path).replace(/\[\d+\]/g, "[]");

const bare = (object: JsonObject): JsonObject => ({ ...object, metadata: { name: "sample" } });

function there({ definition, to }: Trip, object: JsonObject): JsonObject {
  return convert(definition, object, to.kind.apiVersion).object;
}

function back({ definition, from }: Trip, object: JsonObject): JsonObject {
  return convert(definition, object, from.kind.apiVersion).object;
}

function declares({ schema }: Version, path: Path, type: string | undefined): boolean {
  const probe = path.reduceRight<unknown>((inner, key) => (typeof key === "number" ? [inner] : { [key]: inner }), null);
  return findNodes(probe, schema, (it) => it.type === type).some((node) => node.path.length === path.length);
}

/** The annotations would hide both of these, while clients of the other version saw wrong values. */
function forgottenField(trip: Trip, object: JsonObject, path: Path, type: string | undefined): string | undefined {
  const { from, to } = trip;
  const converted = bare(there(trip, object));
  const returned = valueAt(back(trip, converted), path);
  if (jsonEqual(returned, valueAt(object, path))) return undefined;
  const lacking = without(object, path);
  applyDefaults(lacking, from.schema);
  const convertedLacking = bare(there(trip, lacking));
  if (jsonEqual(converted, convertedLacking)) {
    return declares(to, path, type)
      ? `Both versions have ${formatPath(path)}, but its value does not reach ${to.name}.`
      : undefined;
  }
  const comesBack = !jsonEqual(returned, valueAt(back(trip, convertedLacking), path));
  return comesBack
    ? undefined
    : `${formatPath(path)} changes the ${to.name} object, but the way back does not read that.`;
}

function partFault(trip: Trip, object: JsonObject): string | undefined {
  for (const { path, value, schema } of sampleOf(nodesOf(object, trip.from), MAX_PARTS)) {
    try {
      there(trip, without(object, path));
    } catch (error) {
      return `It throws without ${formatPath(path)}, and the server does send such parts: ${messageOf(error)}`;
    }
    const isExempt = typeof value === "object" || isIgnored(trip, path);
    const fault = isExempt ? undefined : forgottenField(trip, object, path, schema.type);
    if (fault) return `${fault} If that is meant, list ${JSON.stringify(nameOf(path))} in ignore.`;
  }
  return undefined;
}

function isIgnored({ ignore }: Trip, path: Path): boolean {
  const name = nameOf(path);
  return ignore.some((it) => name === it || name.startsWith(`${it}.`) || name.startsWith(`${it}[`));
}

/** What only `from` holds must outlast an edit of something else. Items can move, so lists are left to the runtime. */
function lostByEdit(trip: Trip, object: JsonObject, converted: JsonObject, result: JsonObject): Path | undefined {
  const shown = back(trip, bare(converted));
  return scalarsOf(object, trip.from).find(
    (path) =>
      path.every((step) => typeof step === "string") &&
      valueAt(shown, path) === undefined &&
      valueAt(result, path) === undefined &&
      !isIgnored(trip, path),
  );
}

/** A client of the other version sets one value after another to that of `donor`. An edit may be refused. */
async function editFault(trip: Trip, object: JsonObject, donor: JsonObject): Promise<string | undefined> {
  const { definition, to } = trip;
  const converted = there(trip, object);
  for (const path of sampleOf(scalarsOf(converted, to), MAX_EDITS)) {
    const value = valueAt(donor, path);
    if (value === undefined || value === valueAt(converted, path)) continue;
    const edited = cloneJson(converted);
    setKey(valueAt(edited, path.slice(0, -1)) as JsonObject, String(path.at(-1)), value);
    if ((await errorsIn(edited, to)).length > 0) continue;
    if (await definition.checkWrite({ object: edited, old: converted })) continue;
    const result = back(trip, edited);
    const edit = `Setting ${formatPath(path)} to ${JSON.stringify(value)} at ${to.name}`;
    if (!jsonEqual(bare(edited), bare(there(trip, result)))) return `${edit} does not read back.`;
    const lost = lostByEdit(trip, object, converted, result);
    if (lost) {
      return `${edit} loses ${formatPath(lost)}. If that is meant, list ${JSON.stringify(nameOf(lost))} in ignore.`;
    }
  }
  return undefined;
}

/** `object` is valid at `from`, and `edit` at `to`. Undefined if all is well. */
export async function faultOf(trip: Trip, object: JsonObject, edit: JsonObject): Promise<string | undefined> {
  const { to } = trip;
  const converted = there(trip, object);
  if (!jsonEqual(converted, there(trip, object))) {
    return "Two conversions of one object differ. Converters must be pure.";
  }
  const [error] = await errorsIn(converted, to);
  if (error) return `The result is not a valid ${to.name}: ${describeProblem(error)}`;
  const lost = firstDifference(bare(object), bare(back(trip, converted)));
  if (lost) return `The round trip changes ${formatPath(lost)}.`;
  // A client of the other version replaces the contents, and keeps the annotations.
  const undone = firstDifference(bare(edit), bare(there(trip, back(trip, { ...edit, metadata: converted.metadata }))));
  if (undone) return `An edit of ${formatPath(undone)} at ${to.name} does not survive: ${JSON.stringify(edit)}`;
  return partFault(trip, object) ?? editFault(trip, object, edit);
}

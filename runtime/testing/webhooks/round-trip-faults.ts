// What can be wrong with the conversion of one object to one other version.
import { messageOf } from "../../core/errors.js";
import { firstDifference, formatPath, type JsonObject, jsonEqual, valueAt } from "../../core/json.js";
import { applyDefaults } from "../../schema/defaults.js";
import { describeProblem } from "../../schema/problem.js";
import type { Path } from "../../schema/schema.js";
import { findNodes } from "../../schema/walk.js";
import { convert } from "../../webhooks/conversion/convert.js";
import type { ConversionDefinition, Version } from "../../webhooks/conversion/define.js";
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
  const nodes = findNodes(object, trip.from.schema, () => true).filter(
    ({ path }) => path.length > 0 && path[0] !== "metadata",
  );
  const stride = Math.ceil(nodes.length / MAX_PARTS);
  for (const { path, value, schema } of nodes.filter((_, index) => index % stride === 0)) {
    if (path[0] === "apiVersion" || path[0] === "kind") continue;
    try {
      there(trip, without(object, path));
    } catch (error) {
      return `It throws without ${formatPath(path)}, and the server does send such parts: ${messageOf(error)}`;
    }
    const name = formatPath(path).replace(/\[\d+\]/g, "[]");
    const isIgnored = trip.ignore.some((it) => name === it || name.startsWith(`${it}.`) || name.startsWith(`${it}[`));
    const fault = typeof value === "object" || isIgnored ? undefined : forgottenField(trip, object, path, schema.type);
    if (fault) return `${fault} If that is meant, list ${JSON.stringify(name)} in ignore.`;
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
  const lost = firstDifference(object, back(trip, converted));
  if (lost) return `The round trip changes ${formatPath(lost)}.`;
  // A client of the other version replaces the contents, and keeps the annotations.
  const undone = firstDifference(bare(edit), bare(there(trip, back(trip, { ...edit, metadata: converted.metadata }))));
  if (undone) return `An edit of ${formatPath(undone)} at ${to.name} does not survive: ${JSON.stringify(edit)}`;
  return partFault(trip, object);
}

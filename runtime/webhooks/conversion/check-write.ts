// Whether a write through one version harms what the others hold.
//
// A conversion cannot refuse this itself. A write at the storage version is not converted, and its next read must not fail.
import { messageOf } from "../../core/errors.js";
import { firstDifference, formatPath, type JsonObject, jsonEqual } from "../../core/json.js";
import type { ObjectMeta, StringMap } from "../../resource/metadata.js";
import type { Path } from "../../schema/schema.js";
import { isError } from "../../schema/check-resource.js";
import { describeProblem } from "../../schema/problem.js";
import { LargeIntegers } from "../large-integers.js";
import { countKey, DISCARD, hasLostSome, readSaved, savedIn, withoutSaved } from "./annotations.js";
import { abandonedFields, hasMovedManager, isApplyThrough, lostAppliedItems } from "./applied-items.js";
import { convert, type NotRestored, type Outcome, versionsOf } from "./convert.js";
import type { ConversionDefinition, Version, Write } from "./definition.js";
import { revivedAt } from "./revived.js";
import { checkAt } from "./version-rules.js";

type Result = Outcome | { readonly failure: string };

/** The write, as one other version sees it. */
interface View extends Write {
  readonly version: Version;
  convert(object: JsonObject): Result;
  /** To the version of the write. */
  convertBack(object: JsonObject): Result;
}

const annotationsOf = (object: JsonObject | undefined): StringMap =>
  (object?.metadata as ObjectMeta | undefined)?.annotations ?? {};

const contentOf = (object: JsonObject): JsonObject => ({ ...object, metadata: savedIn(annotationsOf(object)) });

function withSaved(object: JsonObject, saved: StringMap): JsonObject {
  const annotations = { ...withoutSaved(annotationsOf(object)), ...saved };
  return { ...object, metadata: { ...(object.metadata as ObjectMeta), annotations } };
}

function discarding({ name }: Version): string {
  return `Write it through ${name}, or set the annotation ${countKey(name)} to "${DISCARD}" to give up all that only ${name} holds.`;
}

/** What the stored object had already lost is no reason to refuse. */
function newlyLost(after: Outcome, before: Result | undefined): string | undefined {
  const idOf = ({ version, path, reason }: NotRestored): string => JSON.stringify([version.name, path, reason]);
  const known = new Set(before && "notRestored" in before ? before.notRestored.map(idOf) : []);
  const lost = after.notRestored.find((it) => !known.has(idOf(it)));
  if (!lost) return undefined;
  const { version, path, reason } = lost;
  return reason === "conflict"
    ? `This edit would lose data in ${formatPath(path)} that only ${version.name} shows. ${discarding(version)}`
    : `An annotation gives ${formatPath(path)} a value that ${version.name} does not allow. Write it through ${version.name}.`;
}

/** Compares the result with what it would be had the client left the annotations alone. */
function changedAnnotations(view: View, after: Outcome, before: Result | undefined): string | undefined {
  const { object, old, version } = view;
  const [given, stored] = [annotationsOf(object), annotationsOf(old)];
  if (jsonEqual(savedIn(given), savedIn(stored)) || given[countKey(version.name)] === DISCARD) return undefined;
  if (old && hasMovedManager(object, old)) return undefined;
  const untouched = view.convert(withSaved(object, savedIn(stored)));
  if ("failure" in untouched) return untouched.failure;

  const [intended, actual] = [untouched, after].map((it): JsonObject => ({ ...it.object, metadata: undefined }));
  const changed = firstDifference(intended, actual);
  if (changed && hasLostSome(stored, given, version.name)) {
    return `This write removes the annotations that hold ${formatPath(changed)} of ${version.name}. Keep them. ${discarding(version)}`;
  }
  if (version.kind.statusShape?.subresource && !jsonEqual(intended?.status, actual?.status)) {
    return `Its ${countKey(version.name)} annotations would change the status in ${version.name}. Leave them as they are stored, or out of a new object.`;
  }
  // An apply that went through the other version comes back with new annotations, which no longer hold what it lost.
  return newlyLost(untouched, before);
}

/** Compares the result with what it would be had the stored annotations been up to date. */
function revivedValues(view: View, after: Outcome, before: Result | undefined): string | undefined {
  const { object, old, version } = view;
  const stored = savedIn(annotationsOf(old));
  if (!before || "failure" in before || !(countKey(version.name) in stored)) return undefined;
  const refreshed = view.convertBack(before.object);
  if ("failure" in refreshed) return undefined;
  const current = savedIn(annotationsOf(refreshed.object));
  if (jsonEqual(current, stored)) return undefined;
  const [untouched, intended] = [stored, current].map((saved) => {
    const result = view.convert(withSaved(object, saved));
    return "object" in result ? { ...result.object, metadata: undefined } : undefined;
  });
  const revivedIn = (it: JsonObject | undefined): Path | undefined =>
    revivedAt({ before: before.object, after: it && { ...it, metadata: undefined }, intended }, version.schema);
  // A client that brings annotations of its own means what they hold.
  const path = intended && revivedIn(untouched) && revivedIn(after.object);
  return (
    path &&
    `${formatPath(path)} would get back what only ${version.name} showed of one that was deleted. ${discarding(version)}`
  );
}

/** The server drops a saved value by dropping its annotation, which it cannot do for a part of one that was saved whole. */
function unremovedField(view: View, json: LargeIntegers): string | undefined {
  const { object, old, version } = view;
  if (!old || !isApplyThrough(object, old, version.kind.apiVersion)) return undefined;
  const after = view.convert(object);
  if ("failure" in after) return undefined;
  const name = String(object.apiVersion).split("/").at(-1) ?? "";
  const { losses, others } = readSaved(annotationsOf(after.object), name, json);
  const wholes = losses
    .filter(({ was }) => typeof was === "object")
    .map(({ path }) => path.filter((it) => typeof it === "string").join("."));
  if (wholes.length === 0) return undefined;
  const shown = view.convertBack(withSaved(after.object, savedIn(others)));
  if ("failure" in shown) return undefined;
  const isInWhole = (place: string): boolean =>
    wholes.some((it) => `${place.replace(/\[\{.*?\}\]/g, "")}.`.startsWith(`${it}.`));
  const field = abandonedFields(object, old, shown.object).find(isInWhole);
  return (
    field &&
    `This apply cannot remove ${field} while a field manager uses ${version.name}. Remove it with a patch first, or move that manager to ${name}.`
  );
}

/** The server checks a write only by the rules of its own version. */
async function brokenRule(view: View, after: Result, before: Result | undefined): Promise<string | undefined> {
  const { object, old, version } = view;
  if ([object, old].every((it) => Object.keys(savedIn(annotationsOf(it))).length === 0)) return undefined;
  async function errorsIn(now: Result, then: Result | undefined): Promise<string[]> {
    if ("failure" in now) return [];
    const { problems } = await checkAt(version, now.object, then && "object" in then ? then.object : undefined);
    return problems.filter(isError).map(describeProblem);
  }
  const errors = await errorsIn(after, before);
  if (errors.length === 0) return undefined;
  const bare = (it: JsonObject): Result => view.convert(withSaved(it, {}));
  const earlier = before ? await errorsIn(before, undefined) : [];
  const regardless = new Set([...earlier, ...(await errorsIn(bare(object), old && bare(old)))]);
  const error = errors.find((it) => !regardless.has(it));
  return (
    error &&
    `With what only ${version.name} shows, it breaks a rule of ${version.name}: ${error}. Write it through ${version.name}.`
  );
}

async function refusalAt(view: View): Promise<string | undefined> {
  const after = view.convert(view.object);
  const before = view.old && view.convert(view.old);
  if ("failure" in after) {
    // An object that already fails can still be mended in steps, or deleted.
    return before && "failure" in before
      ? undefined
      : `It cannot be converted to ${view.version.name}: ${after.failure}`;
  }
  return (
    newlyLost(after, before) ??
    changedAnnotations(view, after, before) ??
    revivedValues(view, after, before) ??
    brokenRule(view, after, before)
  );
}

/** Why the write must be refused. Undefined if it harms nothing. */
export async function checkWrite(
  definition: ConversionDefinition,
  write: Write,
  json = new LargeIntegers(),
): Promise<string | undefined> {
  const { object, old } = write;
  const convertingTo =
    (apiVersion: string) =>
    (given: JsonObject): Result => {
      try {
        return convert(definition, given, apiVersion, json);
      } catch (error) {
        return { failure: messageOf(error) };
      }
    };
  const isUnchanged = old !== undefined && jsonEqual(contentOf(object), contentOf(old));
  const convertBack = convertingTo(String(object.apiVersion));
  for (const version of versionsOf(definition)) {
    const { apiVersion } = version.kind;
    if (apiVersion === object.apiVersion) continue;
    const view = { ...write, version, convert: convertingTo(apiVersion), convertBack };
    const refusal = (isUnchanged ? undefined : await refusalAt(view)) ?? unremovedField(view, json);
    if (refusal) return refusal;
  }
  const [vanished] = old ? lostAppliedItems(object, old) : [];
  return (
    vanished &&
    `This apply would lose ${vanished} on its way through the version of another field manager. Make the change with a patch, or move that manager to ${String(object.apiVersion)}.`
  );
}

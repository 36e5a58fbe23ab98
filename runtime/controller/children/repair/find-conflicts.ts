// Finds the fewest and smallest foreign parts without which the server accepts a merged object.
import { isObject, type JsonObject, valueAt } from "../../../core/json.js";
import { among, type ValidationErrors, type DryRuns, sortOf } from "./dry-runs.js";
import type { Merged } from "./predict-apply.js";
import { type Path, startsWith, stepsOf, within, without } from "./object-paths.js";

/** A level with more parts than this is tried whole first, and then halved. */
const MAX_TRIED_SINGLY = 8;

/** The merged object without some parts, and what the server has against it. */
interface Trial {
  readonly removed: readonly Path[];
  readonly causes: ValidationErrors;
}

type Accepts = (removed: readonly Path[]) => Promise<boolean>;

/** Empty if no removal helps. Each step of the search must remove a validation error. */
export async function findConflictingFields({ object, foreign }: Merged, dryRuns: DryRuns): Promise<readonly Path[]> {
  const attempt = async (removed: readonly Path[]): Promise<Trial> => ({
    removed,
    causes: await dryRuns.update(without(object, removed)),
  });
  const improve = async (best: Trial): Promise<Trial | undefined> => {
    for (const suspect of candidatesOf(best, object, foreign)) {
      const trial = await attempt([...best.removed, ...suspect]);
      if (isBetter(trial, best)) return trial;
    }
    return undefined;
  };
  let best: Trial | undefined = await attempt([]);
  while (best && best.causes.length > 0) best = await improve(best);
  if (!best) return [];

  const accepts: Accepts = async (removed) => (await attempt(removed)).causes.length === 0;
  const needed = await fewest(best.removed, [], accepts);
  let removed = needed;
  for (const part of needed) removed = await narrow(part, removed, object, accepts);
  return removed;
}

/** Those of `parts` that must go beside `others`. The server is known to accept the object without both. */
async function fewest(parts: readonly Path[], others: readonly Path[], accepts: Accepts): Promise<readonly Path[]> {
  if (parts.length === 0 || (await accepts(others))) return [];
  if (parts.length === 1) return parts;
  const [front, back] = [parts.slice(0, parts.length >> 1), parts.slice(parts.length >> 1)];
  const ofBack = await fewest(back, [...others, ...front], accepts);
  return [...(await fewest(front, [...others, ...ofBack], accepts)), ...ofBack];
}

/** Tries the members of a removed map or list in its place, as `limits.cpu` for `limits`. A list's item goes whole. */
async function narrow(
  part: Path,
  removed: readonly Path[],
  object: JsonObject,
  accepts: Accepts,
): Promise<readonly Path[]> {
  const value = typeof part.at(-1) === "string" ? valueAt(object, part) : undefined;
  const keys = Array.isArray(value) ? [...value.keys()] : Object.keys(isObject(value) ? value : {});
  const members = keys.map((key) => [...part, key]);
  const others = removed.filter((other) => other !== part);
  if (members.length === 0 || !(await accepts([...others, ...members]))) return removed;
  const needed = await fewest(members, others, accepts);
  if (Array.isArray(value) && needed.length === members.length) return removed;
  let narrowed: readonly Path[] = [...others, ...needed];
  for (const member of needed) narrowed = await narrow(member, narrowed, object, accepts);
  return narrowed;
}

/**
 * What to try without, nearest to the first error first. For `spec.ports[1].name` that is each foreign part of
 * that port, then of `spec.ports`, and then of `spec`. Below the top, a level's parts are also tried together.
 */
function* candidatesOf({ causes, removed }: Trial, object: JsonObject, foreign: readonly Path[]): Generator<Path[]> {
  const isGone = within(removed);
  const place = pathOf(causes[0]?.field, object, isGone);
  const left = foreign.filter((part) => !isGone(part));
  const enclosing = left.find((part) => startsWith(place, part));
  for (let depth = place.length; enclosing && depth > enclosing.length; depth--) yield [place.slice(0, depth)];
  // An error about the whole object has the empty path.
  for (let depth = place.length; depth >= Math.min(1, place.length); depth--) {
    const level = left.filter((part) => startsWith(part, place.slice(0, depth)));
    const nearest = level.filter((part) => depth === place.length || part[depth] !== place[depth]);
    if (nearest.length > MAX_TRIED_SINGLY) yield level;
    for (const part of nearest.toSorted((a, b) => a.length - b.length)) yield [part];
    if (level.length > 1 && nearest.length > 0 && depth > 1) yield level;
  }
}

/** Fewer errors like the first, and none of a new sort. */
function isBetter(trial: Trial, { causes }: Trial): boolean {
  const first = sortOf(causes[0] ?? {});
  const alike = (list: ValidationErrors): number => list.filter((it) => sortOf(it) === first).length;
  return alike(trial.causes) < alike(causes) && trial.causes.every(among(causes));
}

/** As much of the server's field as exists in `object`. The server counted without the items that are gone. */
function pathOf(field: string | undefined, object: JsonObject, isGone: (path: Path) => boolean): Path {
  const path: (string | number)[] = [];
  for (const named of stepsOf(field)) {
    const here = valueAt(object, path);
    const step = Array.isArray(here)
      ? [...here.keys()].filter((index) => !isGone([...path, index]))[Number(named)]
      : String(named);
    if (step === undefined || valueAt(here, [step]) === undefined) break;
    path.push(step);
  }
  return path;
}

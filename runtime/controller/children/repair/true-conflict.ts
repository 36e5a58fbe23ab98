// Tells a true clash from the other reasons for which a removal can make the server accept an object.
// Promise: a part passes only if no object could hold both it and our body, whatever was there before and however much
// room there is. The server's words are not read, as each rule has its own.
import type { StatusCause } from "../../../core/errors.js";
import { formatPath, type JsonObject, setKey, valueAt } from "../../../core/json.js";
import { isBuiltIn, type Kind } from "../../../resource/kind.js";
import { among, type ValidationErrors, UnprovenRepair, type DryRuns, placeOf } from "./dry-runs.js";
import { type Path, stepsOf, without } from "./object-paths.js";

const LIMIT = "a limit of size or number is no clash with the fields of other writers";

export interface Evidence {
  readonly kind: Kind;
  readonly live: JsonObject;
  readonly merged: JsonObject;
  /** The server accepts `merged` without all of these. */
  readonly obstacles: readonly Path[];
  readonly dryRuns: DryRuns;
}

export function assertNoLimit(validationErrors: ValidationErrors): void {
  const isLimit = ({ reason }: StatusCause): boolean =>
    reason === "FieldValueTooLong" || reason === "FieldValueTooMany";
  if (validationErrors.some(isLimit)) throw new UnprovenRepair(LIMIT);
}

/** Puts one of the obstacles back, and examines what the server then has against the object. */
export async function assertTrueConflict(part: Path, evidence: Evidence): Promise<void> {
  const { live, merged, obstacles, dryRuns } = evidence;
  const name = formatPath(part);
  const others = obstacles.filter((other) => other !== part);
  const withPart = without(merged, others);
  const validationErrors = await dryRuns.update(withPart);
  if (validationErrors.length === 0 || !validationErrors.every(({ field }) => field)) {
    throw new UnprovenRepair(`the server does not say what it has against ${name}`);
  }
  assertNoLimit(validationErrors);
  if (!validationErrors.every(among(await dryRuns.create(withPart)))) {
    throw new UnprovenRepair(`${name} is in the way only under a rule about changes to the object`);
  }
  if (validationErrors.some(among(await dryRuns.create(live)))) {
    throw new UnprovenRepair(`${name} is invalid even without what is applied`);
  }
  if (await mayBeLimit(part, others, validationErrors, evidence)) {
    throw new UnprovenRepair(`${name} may only take up room, and ${LIMIT}`);
  }
}

/** A limit minds how much there is, and a clash minds what it is. */
async function mayBeLimit(
  part: Path,
  others: readonly Path[],
  validationErrors: ValidationErrors,
  { kind, merged, dryRuns }: Evidence,
): Promise<boolean> {
  const key = part.at(-1) ?? "";
  const blamesItemsOf = (list: Path): boolean => validationErrors.every((cause) => blamesItem(cause, list));
  if (typeof key === "number") return !blamesItemsOf(part.slice(0, -1));

  const isRefusedAs = async (newKey: string, newValue: unknown): Promise<boolean> => {
    const variant = without(merged, others, (copy) => {
      const holder = valueAt(copy, part.slice(0, -1)) as JsonObject;
      delete holder[key];
      setKey(holder, newKey, newValue);
    });
    return (await dryRuns.update(variant)).some(among(validationErrors, placeOf));
  };
  const value = valueAt(merged, part);
  if (await isRefusedAs(unusedName(key, valueAt(merged, part.slice(0, -1)) as JsonObject), value)) return true;
  // A built-in kind takes an empty list for none, and gives its limits a reason of their own.
  if (Array.isArray(value)) return !isBuiltIn(kind) && !blamesItemsOf(part) && !(await isRefusedAs(key, []));
  if (typeof value !== "string" || value.length < 2) return false;
  return !(await isRefusedAs(key, value.slice(0, 1))) && isRefusedAs(key, "x".repeat(value.length));
}

/** A rule that counts a list's items lies on the list or above it, and so cannot name one of them. */
function blamesItem({ field }: StatusCause, list: Path): boolean {
  const steps = stepsOf(field);
  const item = steps.slice(0, steps.findLastIndex((step) => typeof step === "number") + 1);
  const differsOnlyInStatus = (step: string | number, depth: number): boolean =>
    typeof step === "number" ? typeof list[depth] === "number" : step === list[depth];
  return !item.every(differsOnlyInStatus);
}

/** A name that is at least as long, and of the same form. */
function unusedName(name: string, siblings: JsonObject): string {
  let unused = `${name.slice(0, -1)}x`;
  while (Object.hasOwn(siblings, unused)) unused += "x";
  return unused;
}

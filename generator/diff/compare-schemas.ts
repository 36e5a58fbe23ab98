// The promise: with no error, every value that the old schema accepts is accepted by the new one, and kept whole.
import { jsonEqual, own } from "../../runtime/core/json.js";
import { show } from "../../tooling/manifest/input-error.js";
import { OBJECT_HEADER } from "../../runtime/schema/prune.js";
import { type JsonSchema, mapValuesOf } from "../../runtime/schema/schema.js";
import {
  breaking,
  eachPath,
  EVERYONE,
  fieldPath,
  type FieldVerdict,
  isBreaking,
  notable,
  type Verdict,
} from "./finding.js";
import { compareKeywords } from "./keywords.js";
import {
  mayRefuseKey,
  NO_CONSTRAINTS,
  type EnclosingConstraints,
  enclosingConstraintsOf,
} from "./enclosing-constraints.js";
import { EMBEDDED, holdsUndeclared, itemsOf, PRESERVE, typeOf, undeclaredOf } from "./shape.js";
import { changeOf, looser, stricter, unjudged } from "./verdicts.js";

/** One place in both schemas. */
interface Pair {
  readonly old: JsonSchema;
  readonly next: JsonSchema;
  readonly field: string;
  readonly enclosing: EnclosingConstraints;
  /** Whether the parent may be refused if it gains this value's key. */
  readonly isKeyWatched: boolean;
  /** In a resource's `apiVersion`, `kind` and `metadata`, a schema only constrains. It prunes nothing. */
  readonly isBuiltIn: boolean;
}

const ANYTHING: JsonSchema = { [PRESERVE]: true, nullable: true };

const at = (field: string, ...verdicts: Verdict[]): FieldVerdict[] => verdicts.map((it) => ({ ...it, field }));

/** Both schemas are in the form that `normalSchema` gives. */
export function compareSchemas(old: JsonSchema, next: JsonSchema): FieldVerdict[] {
  const asResource = (root: JsonSchema): JsonSchema => ({ type: "object", ...root, [EMBEDDED]: true });
  return compare({
    old: asResource(old),
    next: asResource(next),
    field: "",
    enclosing: enclosingConstraintsOf(next, NO_CONSTRAINTS, () => undefined),
    isKeyWatched: false,
    isBuiltIn: false,
  });
}

function compare(pair: Pair): FieldVerdict[] {
  const { old, next, field } = pair;
  if (jsonEqual(old, next)) return [];
  if (typeOf(old) !== typeOf(next)) {
    const message = `The type changed from ${typeOf(old)} to ${typeOf(next)}.`;
    return at(field, breaking(message, EVERYONE, "Keep the type, and add a field with another name for the new one."));
  }
  const keys = new Set([old, next].flatMap(({ properties = {} }) => Object.keys(properties)));
  return [
    ...at(field, ...compareKeywords(old, next), ...compareNullable(pair), ...compareUndeclared(pair)),
    ...compareRequired(pair),
    ...[...keys].sort().flatMap((key) => compareField(pair, key)),
    ...compareEach(pair, itemsOf, false),
    ...compareEach(pair, mapValuesOf, mayRefuseKey(next, pair.enclosing)),
  ];
}

function compareNullable({ old, next, enclosing, isKeyWatched }: Pair): Verdict[] {
  if (old.nullable === next.nullable) return [];
  if (old.nullable) {
    return [breaking("It is no longer nullable.", EVERYONE, "A null will be dropped or refused. Keep nullable: true.")];
  }
  if (old.default !== undefined) {
    const message = "It became nullable, so a null no longer gets the default.";
    return [breaking(message, ["writers", "readers"], "Leave nullable out, or make the change in a new version.")];
  }
  return isKeyWatched || enclosing.isListed
    ? [stricter("It became nullable, so a null is no longer dropped, and another constraint may refuse it.")]
    : [looser("It became nullable.")];
}

function compareUndeclared({ old, next, isBuiltIn }: Pair): Verdict[] {
  const before = undeclaredOf(old);
  const after = undeclaredOf(next);
  const preserveChange = changeOf(PRESERVE, old[PRESERVE], next[PRESERVE]);
  if (before === after) return old[PRESERVE] === next[PRESERVE] ? [] : [unjudged(preserveChange)];
  const change = jsonEqual(old.additionalProperties, next.additionalProperties)
    ? preserveChange
    : changeOf("additionalProperties", old.additionalProperties, next.additionalProperties);
  if (after === "refused") return [stricter(change)];
  if (isBuiltIn) return [unjudged(change)];
  if (!holdsUndeclared(old) || (before === "shallow" && after === "preserved")) return [looser(change)];
  const fix =
    "What is under undeclared keys may be pruned, refused or of another type. Change it only in a new version.";
  return [breaking(change, EVERYONE, fix)];
}

function compareRequired({ old, next, field }: Pair): FieldVerdict[] {
  const before = new Set(old.required);
  const after = new Set(next.required);
  const builtIn = field === "" ? OBJECT_HEADER : old[EMBEDDED] ? ["apiVersion", "kind"] : [];
  const isAlwaysSet = (key: string): boolean =>
    builtIn.includes(key) || own(next.properties, key)?.default !== undefined;
  const demanded = (key: string): Verdict =>
    isAlwaysSet(key)
      ? notable(
          "It became required, but always has a value.",
          ["writers"],
          "Check clients that validate for themselves.",
        )
      : breaking("It became required.", ["stored objects", "writers"], "Leave it optional.");
  const released = notable("It is no longer required.", ["readers"], "Check that readers cope with its absence.");
  return [
    ...[...after].filter((key) => !before.has(key)).flatMap((key) => at(fieldPath(field, key), demanded(key))),
    ...[...before]
      .filter((key) => !after.has(key) && (own(next.properties, key) ?? !own(old.properties, key)))
      .flatMap((key) => at(fieldPath(field, key), released)),
  ];
}

function compareField(parent: Pair, key: string): FieldVerdict[] {
  const old = own(parent.old.properties, key);
  const next = own(parent.next.properties, key);
  const place = {
    field: fieldPath(parent.field, key),
    enclosing: enclosingConstraintsOf(next ?? {}, parent.enclosing, (branch) => own(branch.properties, key)),
    isKeyWatched: mayRefuseKey(parent.next, parent.enclosing, key),
    isBuiltIn: parent.isBuiltIn || (parent.next[EMBEDDED] === true && OBJECT_HEADER.includes(key)),
  };
  if (old && next) return compare({ ...place, old, next });
  if (place.isBuiltIn) {
    const message = `It is ${next ? "now" : "no longer"} declared. The server keeps it either way.`;
    return [...at(place.field, unjudged(message)), ...compare({ ...place, ...withBareSide(old, next) })];
  }
  if (!next) {
    const fix = "Keep the field and describe it as deprecated, or remove it in a new version.";
    return at(place.field, breaking("The field was removed.", EVERYONE, fix));
  }
  if (holdsUndeclared(parent.old) && compare({ ...place, old: ANYTHING, next }).some(isBreaking)) {
    const message =
      "The field is newly declared where any key was kept, so objects may already hold another value there.";
    const fix = "Declare it in a new version, or first check that no object or writer uses the key otherwise.";
    return at(place.field, breaking(message, ["stored objects", "writers"], fix));
  }
  return at(place.field, added(next, place.isKeyWatched));
}

function added({ default: fallback }: JsonSchema, isKeyWatched: boolean): Verdict {
  const fix = "A client that does not know it drops it when it replaces an object. Upgrade such clients first.";
  if (fallback === undefined) return notable("The field was added.", ["writers"], fix);
  const message = `The field was added with the default ${show(fallback)}`;
  return isKeyWatched
    ? stricter(`${message}, which a constraint on its parent may refuse.`)
    : notable(`${message}.`, ["stored objects", "writers"], `Stored objects get the default too. ${fix}`);
}

/** What is built in has its type even where no schema says so. */
function withBareSide(old: JsonSchema | undefined, next: JsonSchema | undefined): Pick<Pair, "old" | "next"> {
  const { type } = old ?? next ?? {};
  const bare = type === undefined ? {} : { type };
  return { old: old ?? bare, next: next ?? bare };
}

/** Compares the items of a list, or the values of a map. */
function compareEach(
  parent: Pair,
  step: (schema: JsonSchema) => JsonSchema | undefined,
  isKeyWatched: boolean,
): FieldVerdict[] {
  const old = step(parent.old);
  const next = step(parent.next);
  const { isBuiltIn } = parent;
  if (isBuiltIn ? !old && !next : !old || !next) return [];
  const enclosing = enclosingConstraintsOf(next ?? {}, parent.enclosing, step);
  return compare({ ...withBareSide(old, next), field: eachPath(parent.field), enclosing, isKeyWatched, isBuiltIn });
}

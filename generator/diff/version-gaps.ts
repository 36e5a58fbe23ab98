// With no conversion, the server changes only `apiVersion`, and then prunes by the other version's schema.
import { own, valueAt } from "../../runtime/core/json.js";
import { OBJECT_HEADER } from "../../runtime/schema/prune.js";
import { fieldOf, type JsonSchema, mapValuesOf } from "../../runtime/schema/schema.js";
import type { Crd } from "../crd/model.js";
import type { Reporter } from "../crd/read-crds.js";
import { eachPath, fieldPath } from "./finding.js";
import { EMBEDDED, holdsUndeclared, itemsOf, typeOf, undeclaredOf } from "./shape.js";

export interface NamedSchema {
  readonly name: string;
  readonly schema: JsonSchema;
}

/** Data that one version holds and another cannot. */
export interface Gap {
  /** The version that holds the data. */
  readonly version: string;
  readonly field: string;
  /** Goes on from the field's name: `is in v1 but not in v2`. */
  readonly reason: string;
}

const MAX_LISTED = 5;
const SUBTYPES: Readonly<Record<string, readonly string[]>> = {
  number: ["integer"],
  "int-or-string": ["integer", "string"],
};

/** Whether something translates this kind's objects between its versions. */
export function isConverted(crd: Crd): boolean {
  return valueAt(crd.manifest, ["spec", "conversion", "strategy"]) === "Webhook";
}

function typeFits(from: string, to: string): boolean {
  return from === to || to === "any" || (own(SUBTYPES, to)?.includes(from) ?? false);
}

export function gapsFrom(source: NamedSchema, target: NamedSchema): Gap[] {
  const gaps: Gap[] = [];
  const add = (field: string, reason: string): void => void gaps.push({ version: source.name, field, reason });
  const missing = `is in ${source.name} but not in ${target.name}`;

  const visit = (from: JsonSchema | undefined, to: JsonSchema | undefined, field: string): void => {
    // Nothing has checked the schema of a version that is not served.
    if (!from || !to) return;
    if (field !== "" && !typeFits(typeOf(from), typeOf(to))) {
      return add(field, `is of type ${typeOf(from)} in ${source.name} but ${typeOf(to)} in ${target.name}`);
    }
    visit(itemsOf(from), itemsOf(to), eachPath(field));
    const keptAnyway = field === "" || to[EMBEDDED] ? OBJECT_HEADER : [];
    for (const [key, child] of Object.entries(from.properties ?? {})) {
      if (keptAnyway.includes(key)) continue;
      const counterpart = fieldOf(to, key);
      if (counterpart) visit(child, counterpart, fieldPath(field, key));
      else if (!keepsWhole(to, child)) add(fieldPath(field, key), missing);
    }
    const values = mapValuesOf(from);
    if (values && mapValuesOf(to)) return visit(values, mapValuesOf(to), eachPath(field));
    if (holdsUndeclared(from) && undeclaredOf(from) !== undeclaredOf(to) && !keepsWhole(to, values)) {
      add(eachPath(field), missing);
    }
  };
  visit(source.schema, target.schema, "");
  return gaps;
}

/** Whether `parent` keeps all of such a value under a key that it does not declare. */
function keepsWhole(parent: JsonSchema, value: JsonSchema | undefined): boolean {
  const isScalar = value && !["object", "array", "any"].includes(typeOf(value));
  return undeclaredOf(parent) === "preserved" || (undeclaredOf(parent) === "shallow" && isScalar === true);
}

/** Every object passes through the storage version, so versions that agree with it agree with each other. */
export function gapsAround(storage: NamedSchema, others: readonly NamedSchema[]): Gap[] {
  return others.flatMap((other) => [...gapsFrom(other, storage), ...gapsFrom(storage, other)]);
}

export const GAP_FIX = "Give the versions the same fields, or convert between them: kubewright add conversion KIND";

/** The versions that are served or stored, with the storage version first. */
export function versionsInUse(crd: Crd): NamedSchema[] {
  const listed = valueAt(crd.manifest, ["spec", "versions"]) as { name: string; served?: boolean; storage?: boolean }[];
  return [...listed.filter((it) => it.storage), ...listed.filter((it) => it.served && !it.storage)].map((version) => ({
    name: version.name,
    schema: valueAt(version, ["schema", "openAPIV3Schema"]) as JsonSchema,
  }));
}

/** What objects of this CRD lose between its versions, unless its manifest names a conversion. */
export function lossesOf(crd: Crd): Gap[] {
  const [storage, ...others] = versionsInUse(crd);
  return storage && !isConverted(crd) ? gapsAround(storage, others) : [];
}

/** Warns once if objects of this CRD would lose data between its versions, other than at the `intended` fields. */
export function warnOfDataLoss(crd: Crd, reporter: Reporter, intended: readonly string[] = []): void {
  const gaps = lossesOf(crd).filter(({ field }) => !intended.includes(field));
  if (gaps.length === 0) return;
  const lines = [
    `${crd.name} has no conversion, so data will be lost between its versions:`,
    ...gaps.slice(0, MAX_LISTED).map(({ field, reason }) => `  ${field} ${reason}`),
    ...(gaps.length > MAX_LISTED ? [`  and ${gaps.length - MAX_LISTED} more`] : []),
    GAP_FIX,
  ];
  reporter.warn(lines.join("\n"));
}

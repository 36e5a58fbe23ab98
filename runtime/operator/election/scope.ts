// Which resources a leader works on, and whether two leaders could meet at one. Pure.
import { groupBy } from "../../core/collections.js";
import { isObject } from "../../core/json.js";
import { groupOf, type Kind } from "../../resource/kind.js";
import {
  formatSelector,
  type LabelSelectorRequirement,
  requirementsOf,
  type Selector,
} from "../../resource/selector.js";

/** A stored format. */
export interface LeaseScope {
  readonly group: string;
  readonly kind: string;
  /** Sorted. None means all. */
  readonly namespaces: readonly string[];
  readonly labelSelector: string;
  /** Under `scaleOut`, their number. Leaders of an equal scope then lead together, and share the buckets out. */
  readonly buckets?: number;
}

export function scopeOf(kind: Kind, namespaces: readonly string[] = [], labelSelector?: Selector): LeaseScope {
  return {
    group: groupOf(kind),
    kind: kind.kind,
    namespaces: kind.scope === "Cluster" ? [] : [...new Set(namespaces)].sort(),
    labelSelector: formatSelector(labelSelector),
  };
}

export function isScope(value: unknown): value is LeaseScope {
  if (!isObject(value) || !Array.isArray(value.namespaces)) return false;
  return [value.group, value.kind, value.labelSelector].every((it) => typeof it === "string");
}

/** Whether some value of one label, or its absence, meets all of these. */
function canAllHold(requirements: readonly LabelSelectorRequirement[]): boolean {
  const valuesFor = (operator: string): (readonly string[])[] =>
    requirements.filter((it) => it.operator === operator).map(({ values = [] }) => values);
  const [first, ...others] = valuesFor("In");
  if (valuesFor("DoesNotExist").length > 0) return !first && valuesFor("Exists").length === 0;
  const excluded = valuesFor("NotIn").flat();
  return first?.some((value) => others.every((it) => it.includes(value)) && !excluded.includes(value)) ?? true;
}

/** False only if no resource can be in both. */
export function mayOverlap(a: LeaseScope, b: LeaseScope): boolean {
  if (a.group !== b.group || a.kind !== b.kind) return false;
  const isAnywhere = a.namespaces.length === 0 || b.namespaces.length === 0;
  if (!isAnywhere && !a.namespaces.some((it) => b.namespaces.includes(it))) return false;
  const requirements = [a, b].flatMap(({ labelSelector }) => requirementsOf(labelSelector));
  return [...groupBy(requirements, ({ key }) => key).values()].every(canAllHold);
}

/** `Jar.example.com in a, b with tier=web` */
export function describeScope({ group, kind, namespaces, labelSelector }: LeaseScope): string {
  const where = namespaces.length > 0 ? ` in ${namespaces.join(", ")}` : "";
  return `${kind}${group && `.${group}`}${where}${labelSelector && ` with ${labelSelector}`}`;
}

// A new default, or a null that is no longer dropped, puts a key in an object that did not have it. A constraint
// that has not changed may then refuse the object.
import { own } from "../../runtime/core/json.js";
import type { JsonSchema } from "../../runtime/schema/schema.js";

/** The constraints, from a node and from those around it, that can tell which keys its value has. */
export interface EnclosingConstraints {
  /** The parts of `allOf`, `anyOf`, `oneOf` and `not` that apply to the value. */
  readonly branches: readonly JsonSchema[];
  /** Whether an enum lists the value, or one that holds it, in full. */
  readonly isListed: boolean;
}

export const NO_CONSTRAINTS: EnclosingConstraints = { branches: [], isListed: false };

function branchesOf({ allOf = [], anyOf = [], oneOf = [], not }: JsonSchema): JsonSchema[] {
  return [...allOf, ...anyOf, ...oneOf, ...(not ? [not] : [])].flatMap((branch) => [branch, ...branchesOf(branch)]);
}

/** The constraints that enclose `child`. `step` finds the part of a parent's branch that applies to it. */
export function enclosingConstraintsOf(
  child: JsonSchema,
  parent: EnclosingConstraints,
  step: (branch: JsonSchema) => JsonSchema | undefined,
): EnclosingConstraints {
  const inherited = parent.branches.flatMap((branch) => step(branch) ?? []);
  const branches = [...inherited, ...[child, ...inherited].flatMap(branchesOf)];
  return { branches, isListed: parent.isListed || [child, ...branches].some((schema) => schema.enum) };
}

/** Whether `object` may be refused for gaining `key`. With no key, any key of a map is meant. */
export function mayRefuseKey(object: JsonSchema, { branches, isListed }: EnclosingConstraints, key?: string): boolean {
  const counts = (branch: JsonSchema): boolean => (branch.minProperties ?? branch.maxProperties) !== undefined;
  const names = ({ required, properties }: JsonSchema): boolean =>
    key === undefined ? Boolean(required ?? properties) : Boolean(required?.includes(key) || own(properties, key));
  // CEL takes a null field for an absent one, but sees a null in a map.
  const hasMapRule = key === undefined && object["x-kubernetes-validations"] !== undefined;
  return isListed || hasMapRule || object.maxProperties !== undefined || branches.some((it) => counts(it) || names(it));
}

// Runs `x-kubernetes-validations`. Only a dynamic import may name this file, as the CEL library is large.
import { isObject, own } from "../../core/json.js";
import { counterpartOf, fieldCounterpart, itemCounterparts } from "../counterpart.js";
import type { Problem } from "../problem.js";
import { type JsonSchema, mapValuesOf } from "../schema.js";
import { Budget } from "./budget.js";
import { withHeader } from "./from-json.js";
import { type Check, checkOf, type Subject } from "./rule.js";

/** The part of a schema that leads to rules. */
interface Plan {
  readonly schema: JsonSchema;
  readonly checks: readonly Check[];
  readonly fields: ReadonlyMap<string, Plan>;
  readonly mapValues: Plan | undefined;
  readonly items: Plan | undefined;
}

const plans = new WeakMap<JsonSchema, Plan | undefined>();

/** The server runs no rule in or below a value that has no CEL type. */
function hasCelType(schema: JsonSchema): boolean {
  if (schema["x-kubernetes-int-or-string"]) return true;
  const element = schema.items ?? mapValuesOf(schema);
  return schema.type !== undefined && (element === undefined || hasCelType(element));
}

function planOf(schema: JsonSchema | undefined, isRoot = false): Plan | undefined {
  if (!schema || !hasCelType(schema)) return undefined;
  const rules = (schema["x-kubernetes-validations"] ?? []).filter(({ rule }) => rule.trim() !== "");
  const checks = rules.map((rule) => checkOf(rule, isRoot ? withHeader(schema) : schema));
  const fields = new Map<string, Plan>();
  for (const [name, field] of Object.entries(schema.properties ?? {})) {
    const plan = planOf(field);
    if (plan) fields.set(name, plan);
  }
  const [mapValues, items] = [planOf(mapValuesOf(schema)), planOf(schema.items)];
  const leadsToRules = checks.length > 0 || fields.size > 0 || mapValues || items;
  return leadsToRules ? { schema, checks, fields, mapValues, items } : undefined;
}

function* problemsOf(plan: Plan, subject: Subject, budget: Budget): Generator<Problem> {
  const { path, value, counterpart } = subject;
  if (value === null || value === undefined) return;
  for (const check of plan.checks) {
    const problem = check(subject, budget);
    if (problem) yield problem;
  }
  if (Array.isArray(value) && plan.items) {
    const counterpartOfItem = itemCounterparts(counterpart, plan.schema);
    for (const [index, item] of (value as unknown[]).entries()) {
      const inner = { path: [...path, index], value: item, counterpart: counterpartOfItem(item) };
      yield* problemsOf(plan.items, inner, budget);
    }
  }
  if (!isObject(value)) return;
  for (const key of Object.keys(value)) {
    const fieldPlan = plan.fields.get(key) ?? plan.mapValues;
    if (!fieldPlan) continue;
    const field = own(value, key);
    const paired = fieldCounterpart(counterpart, key, field);
    // A fault in the resource's type never stands, as another version's rules may have let it in.
    const isType = path.length === 0 && (key === "apiVersion" || key === "kind");
    const inner = {
      path: [...path, key],
      value: field,
      counterpart: isType ? { ...paired, isUnchanged: false } : paired,
    };
    yield* problemsOf(fieldPlan, inner, budget);
  }
}

/** `object` and `old` are whole resources, pruned and defaulted, and `object` has the schema's types. */
export function checkRules(schema: JsonSchema, object: unknown, old?: unknown): Problem[] {
  if (!plans.has(schema)) plans.set(schema, planOf(schema, true));
  const plan = plans.get(schema);
  if (!plan) return [];
  return [...problemsOf(plan, { path: [], value: object, counterpart: counterpartOf(object, old) }, new Budget())];
}

// Checks a value, already pruned and defaulted, against OpenAPI's keywords.
import { isObject, type JsonObject, jsonEqual, own } from "../core/json.js";
import { type Counterpart, fieldCounterpart, itemCounterparts, NO_COUNTERPART } from "./counterpart.js";
import {
  blocking,
  type Fault,
  invalid,
  notChecked,
  type PlacedFault,
  REQUIRED,
  shown,
  typeOf,
  wrongType,
} from "./faults.js";
import { formatTest } from "./formats.js";
import { suggestion } from "./nearest.js";
import { describeProblem } from "./problem.js";
import { numberFaults, textFaults } from "./scalars.js";
import { fieldOf, type JsonSchema, type Path } from "./schema.js";
import { isSameApartFromOrder } from "./unchanged.js";

function typeFault(value: unknown, schema: JsonSchema): Fault | undefined {
  const wanted = schema["x-kubernetes-int-or-string"] ? ["integer", "string"] : schema.type ? [schema.type] : [];
  const actual = typeOf(value);
  if (wanted.length === 0 || wanted.includes(actual)) return undefined;
  if ((actual === "null" && schema.nullable) || (actual === "integer" && schema.type === "number")) return undefined;
  const fault = wrongType(value, wanted.join(" or "));
  const slipsThrough = actual === "array" && schema.type === "string" && formatTest(schema.format) !== undefined;
  if (!slipsThrough) return fault;
  return { severity: "warning", message: `${fault.message}. The server refuses this only in a server-side apply.` };
}

function enumFault(value: unknown, allowed: readonly unknown[] = []): Fault | undefined {
  // Null never matches, even when it is listed.
  if (allowed.length === 0 || (value !== null && allowed.some((it) => jsonEqual(it, value)))) return undefined;
  const listed = allowed.map((it) => JSON.stringify(it)).join(", ");
  const texts = allowed.filter((it) => typeof it === "string");
  const hint = typeof value === "string" ? suggestion(value, texts) : "";
  return blocking(`Unsupported value: ${shown(value)}: supported values: ${listed}.${hint}`);
}

function* sizeFaults(value: unknown, size: number, noun: string, least = 0, most = Infinity): Generator<Fault> {
  if (size < least) yield invalid(value, `should have at least ${least} ${noun}`);
  if (size > most) yield blocking(`Too many: ${size}: must have at most ${most} ${noun}`);
}

type Verdict = "passes" | "fails" | "unknown";

function verdictOf(faults: readonly Fault[]): Verdict {
  if (faults.some(({ severity }) => severity === "error")) return "fails";
  return faults.some(({ severity }) => severity === "not-checked") ? "unknown" : "passes";
}

function describe(alternative: JsonSchema, faults: readonly PlacedFault[]): string {
  const [first] = faults.filter(({ severity }) => severity === "error");
  if (!first) return alternative.required ? `has ${alternative.required.join(" and ")}` : "fits";
  return describeProblem(first);
}

function* choiceFaults(
  value: unknown,
  alternatives: readonly JsonSchema[],
  keyword: "anyOf" | "oneOf" | "not",
): Generator<Fault> {
  const tried = alternatives.map((alternative) => {
    const faults = valueFaults(value, alternative);
    return { verdict: verdictOf(faults), reason: describe(alternative, faults) };
  });
  const passing = tried.filter(({ verdict }) => verdict === "passes").length;
  const unknown = tried.filter(({ verdict }) => verdict === "unknown").length;
  const { least, most, rule } = {
    anyOf: { least: 1, most: Infinity, rule: "must fit at least one choice" },
    oneOf: { least: 1, most: 1, rule: "must fit exactly one choice" },
    not: { least: 0, most: 0, rule: "must not fit the schema" },
  }[keyword];
  if (passing > most || passing + unknown < least) {
    const relevant = tried.filter(({ verdict }) => passing === 0 || verdict === "passes");
    yield invalid(value, `${rule} (${keyword}): ${relevant.map(({ reason }) => reason).join("; ")}`);
  } else if (passing < least || passing + unknown > most) {
    yield notChecked(`A choice of ${keyword} could not be judged.`);
  }
}

/** The faults of the value itself, and not of what it holds. */
function* ownFaults(value: unknown, schema: JsonSchema): Generator<Fault> {
  const basic = typeFault(value, schema) ?? enumFault(value, schema.enum);
  if (basic) yield basic;
  if (basic || value === null) return;
  if (typeof value === "string") yield* textFaults(value, schema);
  else if (typeof value === "number") yield* numberFaults(value, schema);
  else if (Array.isArray(value)) yield* sizeFaults(value, value.length, "items", schema.minItems, schema.maxItems);
  else if (isObject(value)) {
    yield* sizeFaults(value, Object.keys(value).length, "properties", schema.minProperties, schema.maxProperties);
  }
  if (schema.anyOf?.length) yield* choiceFaults(value, schema.anyOf, "anyOf");
  if (schema.oneOf?.length) yield* choiceFaults(value, schema.oneOf, "oneOf");
  if (schema.not) yield* choiceFaults(value, [schema.not], "not");
}

/** An update may leave a fault as it is. */
function ratcheted(fault: Fault, value: unknown, schema: JsonSchema, { old, isUnchanged }: Counterpart): Fault {
  if (fault.severity !== "error" || !(isUnchanged || isSameApartFromOrder(value, old, schema))) return fault;
  return { severity: "warning", message: `${fault.message} (allowed only while it stays unchanged)` };
}

export function valueFaults(
  root: unknown,
  rootSchema: JsonSchema,
  rootBefore = NO_COUNTERPART,
  rootPath: Path = [],
): PlacedFault[] {
  const found: PlacedFault[] = [];

  function visit(value: unknown, schema: JsonSchema, before: Counterpart, path: Path): void {
    for (const fault of ownFaults(value, schema)) found.push({ ...ratcheted(fault, value, schema, before), path });
    if (value === null) return;
    for (const part of schema.allOf ?? []) visit(value, part, before, path);
    if (isObject(value)) visitFields(value, schema, before, path);
    else if (Array.isArray(value) && schema.items) {
      const counterpart = itemCounterparts(before, schema);
      for (const [index, item] of value.entries()) visit(item, schema.items, counterpart(item), [...path, index]);
    }
  }

  function visitFields(object: JsonObject, schema: JsonSchema, before: Counterpart, path: Path): void {
    for (const key of schema.required ?? []) {
      if (own(object, key) === undefined) {
        found.push({ ...ratcheted(REQUIRED, object, schema, before), path: [...path, key] });
      }
    }
    for (const [key, value] of Object.entries(object)) {
      const field = fieldOf(schema, key);
      if (field) visit(value, field, fieldCounterpart(before, key, value), [...path, key]);
      else if (schema.additionalProperties === false) {
        found.push({
          ...ratcheted(invalid(key, "is a forbidden property"), object, schema, before),
          path: [...path, key],
        });
      }
    }
  }

  visit(root, rootSchema, rootBefore, rootPath);
  return found;
}

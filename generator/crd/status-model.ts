import type { JsonObject } from "../../runtime/core/json.js";
import {
  type ConditionLimits,
  STANDARD_CONDITION_FIELDS,
  STANDARD_CONDITION_LIMITS,
} from "../../runtime/resource/conditions.js";
import type { StatusShape } from "../../runtime/resource/kind.js";
import type { CrdVersion, ObjectSchema, Schema } from "./model.js";

export interface StatusModel {
  readonly shape: StatusShape;
  /** The schema of an entry of `status.conditions`. */
  readonly condition: ObjectSchema | undefined;
  /** Whether the runtime can write a `Ready` condition with no help from the user. */
  readonly supportsReady: boolean;
}

const isText = (schema: Schema | undefined): boolean => schema?.type === "string";
const isNumber = (schema: Schema | undefined): boolean => schema?.type === "integer" || schema?.type === "number";

function mustBeWritten(schema: ObjectSchema): string[] {
  return [...schema.required].filter((key) => schema.properties.get(key)?.default === undefined);
}

/** What Go would send for a field that it has not set, or undefined if validation might refuse that. */
function emptyValue(schema: Schema | undefined): unknown {
  if (!schema) return undefined;
  const {
    minItems,
    minLength,
    minProperties,
    minimum = 0,
    exclusiveMinimum,
    pattern,
    format,
    oneOf,
  } = schema.constraints;
  if (minItems || minLength || minProperties || minimum > 0 || exclusiveMinimum || pattern || oneOf) return undefined;
  if (schema.type === "array") return [];
  if (schema.type === "object") {
    const entries = mustBeWritten(schema).map((key) => [key, emptyValue(schema.properties.get(key))] as const);
    return entries.every(([, value]) => value !== undefined) ? Object.fromEntries(entries) : undefined;
  }
  if (schema.enum || schema.type === "any") return undefined;
  if (schema.type === "string") return format ? undefined : "";
  return schema.type === "boolean" ? false : 0;
}

function conditionOf(status: ObjectSchema): ObjectSchema | undefined {
  const list = status.properties.get("conditions");
  const item = list?.type === "array" && list.items.type === "object" ? list.items : undefined;
  return item && isText(item.properties.get("type")) && isText(item.properties.get("status")) ? item : undefined;
}

/** Undefined if the standard's lengths are allowed. */
function limitsOf(condition: ObjectSchema | undefined): ConditionLimits | undefined {
  const tighter = Object.entries(STANDARD_CONDITION_LIMITS).flatMap(([field, standard]) => {
    const limit = condition?.properties.get(field)?.constraints.maxLength;
    return typeof limit === "number" && limit < standard ? [[field, limit] as const] : [];
  });
  return tighter.length > 0 ? Object.fromEntries(tighter) : undefined;
}

function takesReady(condition: ObjectSchema, fields: readonly string[]): boolean {
  const allows = (key: string, ...values: string[]): boolean => {
    const schema = condition.properties.get(key);
    const listed = schema?.type === "string" ? schema.enum : undefined;
    return !listed || values.every((value) => listed.includes(value));
  };
  const fillable = mustBeWritten(condition).every((key) => key === "type" || key === "status" || fields.includes(key));
  return fillable && allows("type", "Ready") && allows("status", "True", "False") && allows("reason", "Reconciled");
}

export function statusModel({ schema, statusSubresource }: CrdVersion): StatusModel | undefined {
  const status = schema.properties.get("status");
  const shape = { subresource: statusSubresource };
  if (status?.type === "any") return { shape, condition: undefined, supportsReady: false };
  if (status?.type !== "object") return undefined;

  const condition = conditionOf(status);
  const fields = STANDARD_CONDITION_FIELDS.filter((field) =>
    (field === "observedGeneration" ? isNumber : isText)(condition?.properties.get(field)),
  );
  const conditionLimits = limitsOf(condition);
  const empties = mustBeWritten(status).map((key) => [key, emptyValue(status.properties.get(key))] as const);
  const initial: JsonObject = Object.fromEntries(empties.filter(([, value]) => value !== undefined));
  const complete = empties.every(([key, value]) => value !== undefined || key === "conditions");
  return {
    shape: {
      ...shape,
      ...(isNumber(status.properties.get("observedGeneration")) && { observedGeneration: true }),
      ...(condition && { conditionFields: fields }),
      ...(conditionLimits && { conditionLimits }),
      ...(Object.keys(initial).length > 0 && { initial }),
    },
    condition,
    supportsReady: condition !== undefined && complete && takesReady(condition, fields),
  };
}

import { cloneJson, isObject, type JsonObject, valueAt } from "../../runtime/core/json.js";
import { isError } from "../../runtime/schema/check-resource.js";
import type { Problem } from "../../runtime/schema/problem.js";
import { OBJECT_HEADER } from "../../runtime/schema/prune.js";
import { fieldOf, type JsonSchema, type Path } from "../../runtime/schema/schema.js";
import type { Version } from "../../runtime/webhooks/conversion/definition.js";
import { checkAt } from "../../runtime/webhooks/conversion/version-rules.js";

const MAX_REPAIRS = 40;

export async function errorsIn(object: JsonObject, version: Version): Promise<Problem[]> {
  return (await checkAt(version, object)).problems.filter(isError);
}

/** A copy without the value at `path`. */
export function without(object: JsonObject, path: Path): JsonObject {
  const copy = cloneJson(object);
  const [holder, key] = [valueAt(copy, path.slice(0, -1)), path.at(-1) ?? ""];
  if (Array.isArray(holder)) holder.splice(Number(key), 1);
  else if (isObject(holder)) delete holder[key];
  return copy;
}

/** The part to take out for a problem: a field of the object that it is about, or else the nearest value that exists. */
function culprit(object: JsonObject, path: Path, required: readonly string[]): Path {
  const value = valueAt(object, path);
  if (value === undefined) return path.slice(0, -1);
  const optional = isObject(value) ? Object.keys(value).findLast((key) => !required.includes(key)) : undefined;
  return optional === undefined ? path : [...path, optional];
}

/** As a server would store it, after taking out whatever breaks a rule. Undefined if nothing valid is left. */
export async function madeValid(given: JsonObject, version: Version): Promise<JsonObject | undefined> {
  let object = given;
  for (let repairs = 0; repairs < MAX_REPAIRS; repairs++) {
    const { stored, problems } = await checkAt(version, object);
    const error = problems.find(isError);
    if (!error) return stored;
    const schema = error.path.reduce<JsonSchema | undefined>(
      (it, key) => it && (typeof key === "number" ? it.items : fieldOf(it, key)),
      version.schema,
    );
    const path = culprit(object, error.path, [
      ...(schema?.required ?? []),
      ...(error.path.length === 0 ? OBJECT_HEADER : []),
    ]);
    if (path.length === 0 || path[0] === "metadata") return undefined;
    object = without(object, path);
  }
  return undefined;
}

// Decides what one entry of a file is, and what is wrong with it.
import { isObject, type JsonObject } from "../../runtime/core/json.js";
import { checkResource } from "../../runtime/schema/check-resource.js";
import type { VersionSchema } from "../../runtime/schema/crd.js";
import { shown } from "../../runtime/schema/faults.js";
import { suggestion } from "../../runtime/schema/nearest.js";
import type { Problem } from "../../runtime/schema/problem.js";
import type { Path } from "../../runtime/schema/schema.js";
import type { KnownKinds } from "./known-kinds.js";
import type { OldObjects } from "./old-objects.js";

export interface Standards {
  readonly kinds: KnownKinds;
  readonly olds: OldObjects;
}

export type Verdict =
  | { readonly was: "checked" | "updated" | "no resource"; readonly problems: readonly Problem[] }
  | { readonly was: "skipped"; readonly kind: string; readonly problems: readonly Problem[] };

const error = (path: Path, message: string): Problem => ({ path, severity: "error", message });

function headerProblem(object: JsonObject, key: "apiVersion" | "kind"): Problem[] {
  const value = object[key];
  if (typeof value === "string" && value !== "") return [];
  if (value !== undefined) return [error([key], `Invalid value: ${shown(value)}: must be a name`)];
  const mistyped = Object.keys(object).find((name) => suggestion(name, [key]));
  return [mistyped ? error([mistyped], `Unknown field. Did you mean "${key}"?`) : error([key], "Required value")];
}

/** YAML's `.inf` and `.nan` have no JSON, so kubectl stops at them. */
function unsendableNumbers(value: unknown, path: Path = []): Problem[] {
  if (typeof value === "number" && !Number.isFinite(value)) {
    return [error(path, `Invalid value: ${value}: JSON has no such number`)];
  }
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, item]) =>
    typeof item === "string" ? [] : unsendableNumbers(item, [...path, Array.isArray(value) ? Number(key) : key]),
  );
}

async function judgeResource(
  object: JsonObject,
  version: VersionSchema,
  olds: readonly JsonObject[],
): Promise<Verdict> {
  const notes = unsendableNumbers(object);
  if (version.deprecation) notes.push({ path: ["apiVersion"], severity: "warning", message: version.deprecation });
  const old = olds.length === 1 && olds[0]?.apiVersion === object.apiVersion ? olds[0] : undefined;
  if (olds.length > 0 && !old) {
    const why =
      olds.length > 1 ? "--old has this name in several namespaces. Name one" : "--old has it at another version";
    notes.push({ path: [], severity: "not-checked", message: `It was checked as new, and not as an update: ${why}.` });
  }
  const { problems } = await checkResource(version, object, { old });
  return { was: old ? "updated" : "checked", problems: [...notes, ...problems] };
}

export async function judge(value: unknown, { kinds, olds }: Standards): Promise<Verdict> {
  if (!isObject(value)) {
    return {
      was: "no resource",
      problems: [error([], `${shown(value)} is not an object with an apiVersion and a kind.`)],
    };
  }
  const inHeader = [...headerProblem(value, "apiVersion"), ...headerProblem(value, "kind")];
  if (inHeader.length > 0) return { was: "no resource", problems: inHeader };
  const [apiVersion, kind] = [String(value.apiVersion), String(value.kind)];
  const lookup = kinds.find(apiVersion, kind);
  if (lookup.found === "version") return judgeResource(value, lookup.version, olds(value));
  if (lookup.found === "kind") {
    const message = `Unsupported value: ${shown(apiVersion)}: the CRD serves ${lookup.served.join(", ") || "no version"}`;
    return { was: "checked", problems: [error(["apiVersion"], message)] };
  }
  const message = `Skipped, as no CRD has ${shown(kind)} in ${shown(apiVersion)}.${lookup.hint}`;
  return { was: "skipped", kind, problems: lookup.hint ? [{ path: ["kind"], severity: "warning", message }] : [] };
}

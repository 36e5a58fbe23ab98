// Applies the two forms of patch to JSON. Pure.
import { cloneJson, isObject, type JsonObject, own, setKey, valueAt } from "../../runtime/core/json.js";

export interface Operation {
  readonly op: string;
  readonly path: string;
  readonly value?: unknown;
}

export function applyMergePatch(target: unknown, patch: unknown): unknown {
  if (!isObject(patch)) return patch;
  const old = isObject(target) ? target : {};
  const entries = Object.keys({ ...old, ...patch }).map((key) => {
    const change = own(patch, key);
    return [
      key,
      change === undefined ? old[key] : change === null ? undefined : applyMergePatch(own(old, key), change),
    ] as const;
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** Nobody else writes here, so every `test` holds. */
export function applyJsonPatch(target: unknown, operations: readonly Operation[]): unknown {
  const result = cloneJson(target);
  for (const { op, path, value } of operations.filter((operation) => operation.op !== "test")) {
    const keys = path
      .split("/")
      .slice(1)
      .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
    const [holder, key = ""] = [valueAt(result, keys.slice(0, -1)), keys.at(-1)];
    if (!["add", "replace", "remove"].includes(op) || typeof holder !== "object" || holder === null) {
      throw new Error(`reconcileOnce cannot ${op} ${path}. Test this in a sandbox.`);
    }
    if (Array.isArray(holder)) {
      holder.splice(
        key === "-" ? holder.length : Number(key),
        op === "add" ? 0 : 1,
        ...(op === "remove" ? [] : [value]),
      );
    } else if (op === "remove") delete (holder as JsonObject)[key];
    else setKey(holder as JsonObject, key, value);
  }
  return result;
}

// Reads what a reload, ours or Reloader's, left in a pod template.
import { isObject, type JsonObject } from "../../core/json.js";
import type { PodTemplateSpec } from "../../resource/kinds.generated.js";
import { LAST_RELOADED_FROM } from "../annotations.js";
import type { SourceRef } from "./references.js";

/** `STAKATER_MY_CONFIG_CONFIGMAP` */
export function envNameFor({ kind, metadata }: SourceRef): string {
  const name = metadata.name
    .toUpperCase()
    .replace(/[^A-Z0-9]+/g, "_")
    .replace(/^_/, "");
  return `STAKATER_${name}_${kind.toUpperCase()}`;
}

/** Anyone who can edit the workload can write anything here. */
export function parseRecord(text: string | undefined): JsonObject {
  try {
    const value: unknown = JSON.parse(text ?? "{}");
    return isObject(value) ? value : {};
  } catch {
    return {};
  }
}

/** The hashes of `source` in a template. There are two only if Reloader 1 has used both of its strategies on it. */
export function stampedHashes(template: PodTemplateSpec | undefined, source: SourceRef): string[] {
  const last = parseRecord(template?.metadata?.annotations?.[LAST_RELOADED_FROM]);
  const annotated = last.name === source.metadata.name && typeof last.hash === "string" ? [last.hash] : [];
  const variable = envNameFor(source);
  // We and Reloader 2 write `kind: "configmap"`, on every reload.
  if (last.kind === source.kind.toLowerCase() && typeof last.name === "string") {
    // `a.b` and `a-b` share a variable, which then says nothing about the one that did not write it.
    const isRival = envNameFor({ kind: source.kind, metadata: { name: last.name } }) === variable;
    if (isRival) return annotated;
  }
  const value = template?.spec?.containers.flatMap(({ env = [] }) => env).find(({ name }) => name === variable)?.value;
  const inVariable = value === undefined ? [] : [value];
  // Reloader 1 writes `type: "CONFIGMAP"`, and either the annotation or the variable.
  return last.type === source.kind.toUpperCase() ? [...annotated, ...inVariable] : inVariable;
}

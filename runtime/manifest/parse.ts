import { constructFromEvents, dump, EVENT_ID, type Event, parseEvents, YAMLException } from "js-yaml";
import { isObject, type JsonObject } from "../core/json.js";
import { InputError, show } from "./input-error.js";
import { COMPLEX_KEY, kubectlSchema, QUOTING_SCHEMA } from "./kubectl-schema.js";
import { assertWithinLimits, MAX_FILE_BYTES, MAX_NESTING, tooDeep } from "./limits.js";

export const HELM_FIX =
  "This looks like a Helm template. Render it first: helm template CHART --include-crds | kubewright generate -";

/** One JSON value, or several in a row as `jq` prints them. Undefined for anything else. */
function parseJson(text: string): unknown[] | undefined {
  if (!/^\s*[[{]/.test(text)) return undefined;
  for (const parts of [[text], text.split(/(?<=\})\r?\n(?=\{)/)]) {
    try {
      return parts.map((part) => JSON.parse(part) as unknown);
    } catch {
      // Flow-style YAML starts the same way.
    }
  }
  return undefined;
}

/** kubectl lets a flow collection or quoted string go on at any indentation. Indenting it changes nothing else. */
function parseLeniently(text: string): { events: Event[]; source: string } {
  for (let source = text, work = 0, lastLine = -1; ; work += source.length) {
    try {
      return { events: parseEvents(source, { maxDepth: MAX_NESTING }), source };
    } catch (error) {
      const mark = error instanceof YAMLException && error.reason === "deficient indentation" ? error.mark : undefined;
      // If indenting does not help, a bracket or quote was left open, and the first error is nearest to it.
      if (!mark || mark.line <= lastLine || work > MAX_FILE_BYTES) {
        return { events: parseEvents(text, { maxDepth: MAX_NESTING }), source: text };
      }
      lastLine = mark.line;
      source = source.slice(0, mark.position) + " ".repeat(MAX_NESTING) + source.slice(mark.position);
    }
  }
}

function explain(error: YAMLException, text: string, file: string): InputError {
  const lines = text.split(/\r\n?|\n/);
  const index = Math.min(error.mark?.line ?? 0, lines.length - 1);
  if (error.reason.includes("maxDepth")) return tooDeep(`${file}:${index + 1}`);
  const action = /^\s*(- |[\w./-]+: )?\{\{/;
  const templated = lines.findIndex(
    (line, at) => (at <= index + 1 || error.reason === COMPLEX_KEY) && action.test(line),
  );
  if (templated >= 0) return new InputError(`${file}:${templated + 1}: ${show(lines[templated]?.trim())}. ${HELM_FIX}`);
  const near = show(lines[index]?.trim() ?? "");
  const fix = "Check the indentation, brackets and quotes on this line and those above it.";
  return new InputError(`${file}:${index + 1}: not valid YAML or JSON: ${error.reason}, at ${near}. ${fix}`);
}

function parseYaml(text: string, file: string, warn: (message: string) => void): unknown[] {
  let booleanKeys = false;
  try {
    const { events, source } = parseLeniently(text);
    const schema = kubectlSchema(() => {
      booleanKeys = true;
    });
    const documents = constructFromEvents(events, { source, schema });
    if (events.some(({ type }) => type === EVENT_ID.ALIAS)) assertWithinLimits(documents, file);
    for (const match of booleanKeys ? text.matchAll(/(?<=^[ -]*|[{,] *)(y|n|yes|no|on|off)(?=:\s)/gim) : []) {
      const stored = /^(y|yes|on)$/i.test(match[0]);
      const line = text.slice(0, match.index).split("\n").length;
      warn(`${file}:${line}: kubectl reads the key ${match[0]} as "${stored}", and so do we. Quote it: "${match[0]}".`);
    }
    return documents;
  } catch (error) {
    throw error instanceof YAMLException ? explain(error, text, file) : error;
  }
}

function objectsIn(document: unknown): JsonObject[] {
  if (Array.isArray(document)) return document.flatMap(objectsIn);
  if (!isObject(document)) return [];
  const { apiVersion, kind, items } = document;
  if (typeof kind !== "string" || !kind.endsWith("List") || !Array.isArray(items)) return [document];
  // The items of a typed list, as the API returns it, do not repeat their kind.
  const implied = kind === "List" ? {} : { apiVersion, kind: kind.slice(0, -"List".length) };
  return items.flatMap(objectsIn).map((item) => ({ ...implied, ...item }));
}

/** The objects in a YAML or JSON text, as kubectl would send them. Lists are unwrapped. */
export function parseObjects(
  text: string,
  file: string,
  warn: (message: string) => void = () => undefined,
): JsonObject[] {
  const json = parseJson(text);
  if (json) assertWithinLimits(json, file);
  return (json ?? parseYaml(text, file, warn)).flatMap(objectsIn);
}

/** YAML that kubectl reads back as these same objects. */
export function formatObjects(objects: readonly object[]): string {
  return objects
    .map((object) => dump(object, { schema: QUOTING_SCHEMA, noRefs: true, skipInvalid: true, lineWidth: -1 }))
    .join("---\n");
}

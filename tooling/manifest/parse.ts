import { constructFromEvents, dump, EVENT_ID, type Event, parseEvents, YAMLException } from "js-yaml";
import { isObject, type JsonObject } from "../../runtime/core/json.js";
import { kubectlObjections, type Objection } from "./kubectl-objections.js";
import { COMPLEX_KEY, kubectlSchema, QUOTING_SCHEMA } from "./kubectl-schema.js";
import { assertWithinLimits, MAX_FILE_BYTES, MAX_NESTING } from "./limits.js";
import { lineCounter, type Lines, linesOf } from "./lines.js";
import { explainYamlError, pastedTextWarnings } from "./yaml-errors.js";

type Warn = (message: string) => void;

export interface Parsed {
  readonly documents: readonly unknown[];
  /** Whether some mapping sets a key twice. */
  mayRepeatKeys(): boolean;
  findObjections(): Objection[];
  /** Costs about as much as parsing did. */
  findLines(): Lines;
}

/** What a file holds in the place of an object, and where: the index of a document, then the way into any list. */
export interface Entry {
  readonly value: unknown;
  readonly path: readonly (string | number)[];
}

/** JSON is YAML, and values in a row become one list without moving to other lines. */
function linesOfJson(parts: readonly string[]): Lines {
  const { events, source } = parseLeniently(`[${parts.join(",\n").replaceAll("\t", " ")}]`, MAX_NESTING + 3);
  const lines = linesOf(events, source);
  const overridden = lines.overridden.map(({ path, line }) => ({ path: path.slice(1), line }));
  return { lineOf: (path) => lines.lineOf([0, ...path]), overridden, complexKeys: [] };
}

function countKeys(value: unknown): number {
  if (typeof value !== "object" || value === null) return 0;
  const items: unknown[] = Object.values(value);
  return items.reduce<number>((sum, item) => sum + countKeys(item), Array.isArray(value) ? 0 : items.length);
}

/** Outside its strings, JSON has one colon for each key that is written. */
function repeatsJsonKeys(text: string, documents: readonly unknown[]): boolean {
  const colons = text.replace(/\\./g, "").replace(/"[^"]*"|[^":]+/g, "");
  return colons.length > countKeys(documents);
}

/** One JSON value, or several in a row as `jq` prints them. Undefined for anything else. */
function parseJson(text: string): Parsed | undefined {
  if (!/^\s*[[{]/.test(text)) return undefined;
  for (const parts of [[text], text.split(/(?<=\})\r?\n(?=\{)/)]) {
    try {
      const documents = parts.map((part) => JSON.parse(part) as unknown);
      return {
        documents,
        mayRepeatKeys: () => repeatsJsonKeys(text, documents),
        findObjections: () => [],
        findLines: () => linesOfJson(parts),
      };
    } catch {
      // Flow-style YAML starts the same way.
    }
  }
  return undefined;
}

/** kubectl lets a flow collection or quoted string go on at any indentation. Indenting it changes nothing else. */
function parseLeniently(text: string, maxDepth = MAX_NESTING): { events: Event[]; source: string } {
  for (let source = text, work = 0, lastLine = -1; ; work += source.length) {
    try {
      return { events: parseEvents(source, { maxDepth }), source };
    } catch (error) {
      const mark = error instanceof YAMLException && error.reason === "deficient indentation" ? error.mark : undefined;
      // If indenting does not help, a bracket or quote was left open, and the first error is nearest to it.
      if (!mark || mark.line <= lastLine || work > MAX_FILE_BYTES) {
        return { events: parseEvents(text, { maxDepth }), source: text };
      }
      lastLine = mark.line;
      source = source.slice(0, mark.position) + " ".repeat(MAX_NESTING) + source.slice(mark.position);
    }
  }
}

function booleanKeyWarnings(text: string, file: string): string[] {
  const lineAt = lineCounter(text);
  return [...text.matchAll(/(?=(?:y|n|yes|no|on|off):\s)(?<=^[ -]*|[{,] *)\w+/gim)].map((match) => {
    const stored = /^(y|yes|on)$/i.test(match[0]);
    const line = lineAt(match.index);
    return `${file}:${line}: kubectl reads the key ${match[0]} as "${stored}", and so do we. Quote it: "${match[0]}".`;
  });
}

function lineOfComplexKey(text: string): number | undefined {
  const { events, source } = parseLeniently(text);
  return linesOf(events, source).complexKeys[0];
}

function parseYaml(text: string, file: string, warn: Warn): Parsed {
  const oddKeys = new Set<string>();
  try {
    const { events, source } = parseLeniently(text);
    const documents = constructFromEvents(events, { source, schema: kubectlSchema((odd) => oddKeys.add(odd)) });
    if (events.some(({ type }) => type === EVENT_ID.ALIAS)) assertWithinLimits(documents, file);
    const ofBooleans = oddKeys.has("boolean") ? booleanKeyWarnings(text, file) : [];
    for (const warning of [...ofBooleans, ...pastedTextWarnings(events, source, file)]) warn(warning);
    return {
      documents,
      mayRepeatKeys: () => oddKeys.has("repeated"),
      findObjections: () => kubectlObjections(events, source),
      findLines: () => linesOf(events, source),
    };
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    // The parser marks a key that is a list or a mapping at the start of the text.
    const keyLine = error.reason === COMPLEX_KEY ? lineOfComplexKey(text) : undefined;
    throw explainYamlError(error, text, file, keyLine);
  }
}

export function parseDocuments(given: string, file: string, warn: Warn): Parsed {
  // YAML allows a byte order mark before each document, as in files that were joined with `cat`.
  const text = given.replace(/^\uFEFF+/gm, "");
  const json = parseJson(text);
  if (json) assertWithinLimits(json.documents, file);
  return json ?? parseYaml(text, file, warn);
}

/** Unwraps lists, and passes over empty documents. */
export function entriesIn(value: unknown, path: Entry["path"] = []): Entry[] {
  if (value === null || value === undefined) return [];
  if (Array.isArray(value)) return value.flatMap((item, index) => entriesIn(item, [...path, index]));
  const { apiVersion, kind, items } = isObject(value) ? value : {};
  if (typeof kind !== "string" || !kind.endsWith("List") || !Array.isArray(items)) return [{ value, path }];
  // The items of a typed list, as the API returns it, do not repeat their kind.
  const implied = kind === "List" ? {} : { apiVersion, kind: kind.slice(0, -"List".length) };
  return entriesIn(items, [...path, "items"]).map((entry) =>
    isObject(entry.value) ? { ...entry, value: { ...implied, ...entry.value } } : entry,
  );
}

/** The objects in a YAML or JSON text, as kubectl would send them. Lists are unwrapped. */
export function parseObjects(text: string, file: string, warn: Warn = () => undefined): JsonObject[] {
  return entriesIn(parseDocuments(text, file, warn).documents)
    .map(({ value }) => value)
    .filter(isObject);
}

/** YAML that kubectl reads back as these same objects. */
export function formatObjects(objects: readonly object[]): string {
  return objects
    .map((object) => dump(object, { schema: QUOTING_SCHEMA, noRefs: true, skipInvalid: true, lineWidth: -1 }))
    .join("---\n");
}

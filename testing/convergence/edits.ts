// Which fields of a body someone might edit by hand, and to what.
import { isObject, type JsonObject, own } from "../../runtime/core/json.js";

export type Path = readonly (string | number)[];

/** Booleans are left out: `immutable` and `suspend` do what no repair can undo. */
export interface Field {
  readonly path: Path;
  readonly value: string | number;
}

function fieldsAt(value: unknown, path: Path): Field[] {
  if (typeof value === "string" || typeof value === "number") return [{ path, value }];
  if (Array.isArray(value)) return value.flatMap((item, index) => fieldsAt(item, [...path, index]));
  if (!isObject(value)) return [];
  // A renamed item of a list counts as someone else's, and stays.
  const isListItem = typeof path.at(-1) === "number";
  return Object.entries(value).flatMap(([key, item]) =>
    isListItem && key === "name" ? [] : fieldsAt(item, [...path, key]),
  );
}

/** Labels and annotations come last. */
export function editableFields({ apiVersion, kind, metadata, status, ...content }: JsonObject): Field[] {
  const { labels, annotations } = isObject(metadata) ? metadata : ({} as JsonObject);
  return [...fieldsAt(content, []), ...fieldsAt({ labels, annotations }, ["metadata"])];
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Another value, which code that parses the old one can still parse. */
export function editedValue(value: string | number): string | number {
  if (typeof value === "number") return value + 1;
  if (/^\d+$/.test(value)) return String(BigInt(value) + 1n);
  return isJson(value) ? `${value} ` : `${value}x`;
}

/** How often `object` has the field's value, at any index of each list, since a repair may move an item. */
export function occurrences(object: unknown, { path, value }: Field): number {
  const [key, ...rest] = path;
  if (key === undefined) return Number(object === value);
  const inner = { path: rest, value };
  if (typeof key === "string") return isObject(object) ? occurrences(own(object, key), inner) : 0;
  return Array.isArray(object) ? object.reduce((sum: number, item) => sum + occurrences(item, inner), 0) : 0;
}

/** RFC 6901. */
export function pointerTo(path: Path): string {
  return path.map((key) => `/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}

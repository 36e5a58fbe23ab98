// The small changes that can be made to a spec, each of one field. Pure.
import {
  cloneJson,
  formatPath,
  isObject,
  type JsonObject,
  jsonEqual,
  own,
  setKey,
  valueAt,
} from "../../runtime/core/json.js";
import { fieldOf, type JsonSchema, mapValuesOf, type Path } from "../../runtime/schema/schema.js";
import { fits } from "../../tooling/samples/values.js";
import { firstValues, nearValues } from "./near-values.js";
import type { SpecCheckOptions } from "./options.js";

/** Below an object that the spec lacks, fields are tried down to this depth. */
const MAX_INVENTED_DEPTH = 2;
const EXTRA_KEY = "extra";

export interface Change {
  /** Such as `spec.ports[].name`. */
  readonly field: string;
  readonly path: Path;
  /** Undefined removes it. */
  readonly value: unknown;
  /** Whether it makes up an object or a list, of whose other fields the schema may say too little. */
  readonly isInvented: boolean;
}

export interface Changes {
  readonly changes: readonly Change[];
  /** Every field that was looked at and is not fixed, with or without a change. */
  readonly fields: ReadonlySet<string>;
}

function fieldName(path: Path): string {
  return formatPath(path).replace(/\[\d+\]/g, "[]");
}

export function isWithin(field: string, outer: string): boolean {
  return field === outer || field.startsWith(`${outer}.`) || field.startsWith(`${outer}[`);
}

/** A copy of `content` with the changes, none of which lies within another. */
export function withChanges(content: JsonObject, changes: readonly Change[]): JsonObject {
  const copy = cloneJson(content);
  for (const { path, value } of changes) {
    const [holder, key] = [valueAt(copy, path.slice(0, -1)) as JsonObject, String(path.at(-1))];
    if (value === undefined) delete holder[key];
    else setKey(holder, key, cloneJson(value));
  }
  return copy;
}

const nameAt = (path: Path): string => String(path.findLast((step) => typeof step === "string"));
const isOpaque = (schema: JsonSchema): boolean =>
  Boolean(
    schema["x-kubernetes-embedded-resource"] ??
    (!schema.type || (schema["x-kubernetes-preserve-unknown-fields"] && !schema.properties)),
  );

class Walk {
  readonly changes: Change[] = [];
  readonly fields = new Set<string>();
  readonly #values: NonNullable<SpecCheckOptions["values"]>;
  readonly #fixed: readonly string[];

  constructor({ values = {}, fixed = [] }: Pick<SpecCheckOptions, "values" | "fixed">) {
    this.#values = values;
    this.#fixed = fixed;
  }

  visit(value: unknown, schema: JsonSchema, path: Path, { isRequired = true, depth = 0 } = {}): void {
    const field = fieldName(path);
    if (this.#fixed.some((outer) => isWithin(field, outer))) return;
    const add = (values: readonly unknown[], isInvented = false): void => {
      for (const next of values) {
        if (!jsonEqual(next, value)) this.changes.push({ field, path, value: next, isInvented });
      }
    };
    const given = own(this.#values, field);
    const holdsFixed = this.#fixed.some((inner) => isWithin(inner, field));
    if (given || (schema.type !== "object" && !isOpaque(schema)) || mapValuesOf(schema)) this.fields.add(field);
    if (given) return add(given);
    if (value === undefined || value === null) {
      return this.#visitAbsent(schema, path, depth, holdsFixed ? () => undefined : add);
    }
    if (!isRequired && !holdsFixed) add([undefined]);
    if (Array.isArray(value)) {
      if (!holdsFixed) add(this.#otherLists(value, schema, path).filter((it) => fits(it, schema)));
      for (const [index, item] of value.entries()) this.visit(item, schema.items ?? {}, [...path, index]);
    } else if (isObject(value)) {
      if (!holdsFixed) add(largerMaps(value, schema, path), Object.keys(value).length === 0);
      for (const key of Object.keys({ ...value, ...(!isOpaque(schema) && schema.properties) })) {
        const isNeeded = isOpaque(schema) || (schema.required?.includes(key) ?? false);
        this.visit(own(value, key), (!isOpaque(schema) && fieldOf(schema, key)) || {}, [...path, key], {
          isRequired: isNeeded,
          depth,
        });
      }
    } else if (!isOpaque(schema) || schema["x-kubernetes-int-or-string"]) add(nearValues(value, nameAt(path), schema));
  }

  /** An object is made with what it requires, and then with each change that can be made to that. */
  #visitAbsent(
    schema: JsonSchema,
    path: Path,
    depth: number,
    add: (values: readonly unknown[], isInvented: boolean) => void,
  ): void {
    const firsts = firstValues(nameAt(path), schema);
    const [first] = firsts;
    // To give the default changes nothing.
    if (typeof first !== "object") {
      return add(
        firsts.filter((it) => it !== schema.default),
        false,
      );
    }
    if (depth >= MAX_INVENTED_DEPTH) return;
    if (Array.isArray(first) || Object.keys(first as object).length > 0) add([first], true);
    const before = this.changes.length;
    this.visit(first, schema, path, { depth: depth + 1 });
    const inner = this.changes.splice(before).filter(({ value }) => value !== undefined && !jsonEqual(value, []));
    for (const change of inner) {
      const { made } = withChanges({ made: first }, [{ ...change, path: ["made", ...change.path.slice(path.length)] }]);
      this.changes.push({ field: change.field, path, value: made, isInvented: true });
    }
  }

  #otherLists(list: readonly unknown[], schema: JsonSchema, path: Path): unknown[] {
    const items = schema.items ?? {};
    const next = list.length > 0 ? this.#another(list, items, [...path, 0]) : firstValues(nameAt(path), items)[0];
    return [
      list.slice(1),
      list.slice(0, -1),
      list.toReversed(),
      ...(next === undefined ? [] : [[...list, next]]),
    ].filter((other, index, all) => all.findIndex((it) => jsonEqual(it, other)) === index);
  }

  /** It is like the last item, and differs from every item in each field that may have to be unique. */
  #another(list: readonly unknown[], schema: JsonSchema, path: Path): unknown {
    const last = list.at(-1);
    if (isOpaque(schema) || Array.isArray(last)) return undefined;
    const unused = (used: readonly unknown[], at: Path, its: JsonSchema): unknown =>
      (own(this.#values, fieldName(at)) ?? nearValues(used.at(-1), nameAt(at), its)).find(
        (it) => !used.some((other) => jsonEqual(it, other)),
      );
    if (!isObject(last)) return unused(list, path, schema);
    const keys = Object.keys(last).filter(
      (key) => typeof last[key] === "number" || /name|port|path|key|host|id$/i.test(key),
    );
    const fields = keys.map((key) => [
      key,
      unused(
        list.map((item) => valueAt(item, [key])),
        [...path, key],
        fieldOf(schema, key) ?? {},
      ),
    ]);
    const isNew = fields.length > 0 && fields.every(([, value]) => value !== undefined);
    return isNew ? { ...last, ...(Object.fromEntries(fields) as JsonObject) } : undefined;
  }
}

/** A map of anything but plain text has keys that mean something, as a container's limits do. */
function largerMaps(map: JsonObject, schema: JsonSchema, path: Path): unknown[] {
  const values = mapValuesOf(schema);
  const takesAnyKey = values?.type === "string" && !/resources|limits|requests|selector/i.test(formatPath(path));
  return takesAnyKey
    ? [{ ...map, [EXTRA_KEY]: Object.values(map)[0] ?? "example" }].filter((it) => fits(it, schema))
    : [];
}

/** `content` is a resource without its `apiVersion`, `kind`, `metadata` and `status`. */
export function changesTo(
  content: JsonObject,
  root: JsonSchema,
  options: Pick<SpecCheckOptions, "values" | "fixed">,
): Changes {
  const walk = new Walk(options);
  const keys = Object.keys({ ...content, ...root.properties }).filter(
    (key) => !["apiVersion", "kind", "metadata", "status"].includes(key),
  );
  for (const key of keys) walk.visit(own(content, key), fieldOf(root, key) ?? {}, [key]);
  return walk;
}

import {
  boolYaml11Tag,
  CORE_SCHEMA,
  defineMappingTag,
  defineScalarTag,
  DUMP_SCHEMA,
  NOT_RESOLVED,
  type Schema,
} from "js-yaml";
import { isObject, type JsonObject, setKey } from "../../runtime/core/json.js";
import { MAX_VALUES } from "./limits.js";

/** What `name: {{ value }}` is, to YAML. */
export const COMPLEX_KEY = "a key must be a string, not null, a list or a mapping";

const MERGE = Symbol("<<");

const mergeKey = defineScalarTag("!merge", {
  implicit: true,
  implicitFirstChars: ["<"],
  resolve: (source) => (source === "<<" ? MERGE : NOT_RESOLVED),
  identify: () => false,
});

/** Go's integer syntax: `0755` and `0o17` are octal, and underscores are ignored. */
const integer = defineScalarTag("tag:yaml.org,2002:int", {
  implicit: true,
  implicitFirstChars: [..."+-0123456789"],
  resolve(source) {
    const [, sign, digits] = /^([-+]?)(0x[0-9a-f]+|0o[0-7]+|0b[01]+|[0-9]+)$/i.exec(source.replaceAll("_", "")) ?? [];
    if (digits === undefined) return NOT_RESOLVED;
    const value = /^0[0-7]+$/.test(digits) ? parseInt(digits, 8) : Number(digits);
    return sign === "-" ? 0 - value : value;
  },
  identify: Number.isInteger,
});

/** Quotes every string that any reader might take for something else. */
export const QUOTING_SCHEMA = DUMP_SCHEMA.withTags(
  defineScalarTag("!kubectl-int", {
    ...integer,
    checkPattern: (source) => integer.resolve(source, false, "") !== NOT_RESOLVED,
    identify: () => false,
  }),
);

/** Reads YAML as kubectl does, which no stock schema matches. One instance serves one file. */
export function kubectlSchema(onOddKey: (odd: "boolean" | "repeated") => void): Schema {
  let mergedKeys = 0;
  const mapping = defineMappingTag<JsonObject>("tag:yaml.org,2002:map", {
    create: () => ({}),
    addPair(map, key, value) {
      if (key === MERGE) {
        // A merge overrides the keys written above it, and an earlier source overrides a later one.
        for (const source of Array.isArray(value) ? value.toReversed() : [value]) {
          if (!isObject(source)) return "the value of << must be a mapping or a list of mappings";
          for (const [name, item] of Object.entries(source)) {
            mergedKeys++;
            if (mergedKeys > MAX_VALUES) return `merge keys copy more than the limit of ${MAX_VALUES} values`;
            setKey(map, name, item);
          }
        }
        return "";
      }
      if (typeof key === "object") return COMPLEX_KEY;
      if (typeof key === "boolean") onOddKey("boolean");
      const name = `${key as string | number | boolean}`;
      if (Object.hasOwn(map, name)) onOddKey("repeated");
      setKey(map, name, value === MERGE ? "<<" : value);
      return "";
    },
    // Of two equal keys the last wins, without complaint.
    has: () => false,
    keys: (map) => Object.keys(map),
    get: (map, key) => map[key as string],
    identify: isObject,
  });
  const sequence = CORE_SCHEMA.defaultSequenceTag as NonNullable<Schema["defaultSequenceTag"]>;
  const list: typeof sequence = {
    ...sequence,
    addItem: (items, item, index) => sequence.addItem(items, item === MERGE ? "<<" : item, index),
  };
  return CORE_SCHEMA.withTags(boolYaml11Tag, integer, mergeKey, mapping, list);
}

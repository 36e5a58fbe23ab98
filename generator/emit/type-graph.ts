import { getOrCreate } from "../../runtime/core/collections.js";
import type { ObjectSchema, Schema } from "../crd/model.js";
import { literal } from "./text.js";

/** A type, with a second form where the stored value has more than the written one. */
export interface TypeRef {
  /** Equal for equal types. */
  readonly id: string;
  readonly hasStoredForm: boolean;
  /** Call it once the interfaces have names. */
  text(stored: boolean): string;
}

export interface Member {
  readonly key: string;
  readonly schema: Pick<Schema, "description" | "default">;
  readonly required: boolean;
  readonly type: TypeRef;
}

/** Where an interface is used. */
export interface Use {
  readonly key: string;
  /** Whether it is the item of a list or map under `key`. */
  readonly item: boolean;
  readonly parent: Use | undefined;
  readonly depth: number;
}

export interface Interface {
  readonly members: readonly Member[];
  readonly open: boolean;
  readonly description: string;
  readonly uses: Use[];
  readonly ref: TypeRef;
  name: string;
  storedName: string;
}

const fixed = (text: string): TypeRef => ({ id: text, hasStoredForm: false, text: () => text });

const wrap = (inner: TypeRef, around: (text: string) => string): TypeRef => ({
  id: around(inner.id),
  hasStoredForm: inner.hasStoredForm,
  text: (stored) => around(inner.text(stored)),
});

const SCALARS = {
  string: fixed("string"),
  integer: fixed("number"),
  number: fixed("number"),
  boolean: fixed("boolean"),
  "int-or-string": fixed("kw.IntOrString"),
  any: fixed("unknown"),
};

const EMBEDDED: TypeRef = {
  id: "embedded",
  hasStoredForm: true,
  text: (stored) => (stored ? "kw.StoredEmbeddedResource" : "kw.EmbeddedResource"),
};

const HEADER_KEYS = ["apiVersion", "kind", "metadata"];
const UNDOCUMENTED = { description: "", default: undefined };

function listOf(item: string): string {
  return /^[\w.#]+$/.test(item) ? `readonly ${item}[]` : `readonly (${item})[]`;
}

/** Turns schemas into types. Object schemas that agree, in their docs too, become one interface. */
export class TypeGraph {
  readonly #interfaces = new Map<string, Interface>();
  readonly #textIds = new Map<string, number>();
  readonly #bySchema = new Map<Schema, Interface>();

  get interfaces(): Interface[] {
    return [...this.#interfaces.values()];
  }

  interfaceOf(schema: Schema | undefined): Interface | undefined {
    return schema && this.#bySchema.get(schema);
  }

  /** The members of a resource's root, without its header. */
  rootMembers(schema: ObjectSchema): Member[] {
    return this.#members(schema, undefined).filter(({ key }) => !HEADER_KEYS.includes(key));
  }

  #members(schema: ObjectSchema, parent: Use | undefined): Member[] {
    const whole = schema.embedded || !parent;
    const members: Member[] = [];
    const depth = (parent?.depth ?? 0) + 1;
    for (const [key, inner] of schema.properties) {
      if (whole && HEADER_KEYS.includes(key)) continue;
      const type = this.#type(inner, { key, item: false, parent, depth });
      members.push({ key, schema: inner, required: schema.required.has(key), type });
    }
    for (const key of schema.others ? schema.required : []) {
      if (schema.properties.has(key) || (whole && HEADER_KEYS.includes(key))) continue;
      members.push({ key, schema: UNDOCUMENTED, required: true, type: SCALARS.any });
    }
    if (!schema.embedded) return members;
    const header = HEADER_KEYS.map((key): Member => {
      const declared = schema.properties.get(key);
      const text = declared?.type === "string" ? this.#type(declared, parent) : SCALARS.string;
      const type = key === "metadata" ? fixed("kw.ObjectMeta") : text;
      return { key, schema: declared ?? UNDOCUMENTED, required: key !== "metadata" || schema.required.has(key), type };
    });
    return [...header, ...members];
  }

  #type(schema: Schema, use: Use | undefined): TypeRef {
    let type: TypeRef;
    if (schema.type === "object") type = this.#object(schema, use as Use);
    else if (schema.type === "array") type = wrap(this.#type(schema.items, use && { ...use, item: true }), listOf);
    // An enum refuses null even when it is nullable.
    else if (schema.enum) return fixed(schema.enum.map(literal).join(" | ") || "never");
    else type = SCALARS[schema.type];
    return schema.nullable && schema.type !== "any" ? wrap(type, (text) => `${text} | null`) : type;
  }

  #object(schema: ObjectSchema, use: Use): TypeRef {
    const { others, embedded, properties } = schema;
    if (others && (others.type !== "any" || others.enum) && !embedded) {
      const keys = [...schema.required].map(literal);
      return wrap(this.#type(others, { ...use, item: true }), (value) => {
        return `{ ${[...keys, "[key: string]"].map((key) => `readonly ${key}: ${value}`).join("; ")} }`;
      });
    }
    if (embedded && others && properties.size === 0 && schema.required.size === 0) return EMBEDDED;
    const members = this.#members(schema, use);
    if (members.length === 0) {
      if (others) return fixed("kw.OpenObject");
      return fixed(use.key === "metadata" && !use.item ? "kw.EmptyMeta" : "kw.EmptyObject");
    }

    // The spec and the status have names of their own, so they share with nothing.
    let key = `${use.depth === 1 && !use.item ? this.#textId(use.key) : ""}${others ? "+" : "-"}`;
    for (const { key: name, schema: inner, required, type } of members) {
      const fallback = inner.default === undefined ? "" : this.#textId(literal(inner.default));
      key += `${this.#textId(name)},${this.#textId(inner.description)},${fallback},${+required},${this.#textId(type.id)};`;
    }
    const declared = getOrCreate(this.#interfaces, key, () => {
      const created: Interface = {
        members,
        open: others !== undefined,
        // A property carries its own description. An item has no other place for it.
        description: use.item || use.depth === 1 ? schema.description : "",
        uses: [],
        name: "",
        storedName: "",
        ref: {
          id: `#${this.#interfaces.size}`,
          hasStoredForm: members.some(differsWhenStored),
          text: (stored) => (stored && created.ref.hasStoredForm ? created.storedName : created.name),
        },
      };
      return created;
    });
    declared.uses.push(use);
    this.#bySchema.set(schema, declared);
    return declared.ref;
  }

  #textId(text: string): number {
    return getOrCreate(this.#textIds, text, () => this.#textIds.size);
  }
}

export function differsWhenStored({ schema, type }: Member): boolean {
  return schema.default !== undefined || type.hasStoredForm;
}

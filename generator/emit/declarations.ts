import type { JSONSchema } from "json-schema-to-typescript";
import { compile } from "./libraries.js";
import { commentText, docBlock, literal, propertyKey } from "./text.js";
import { differsWhenStored, type Interface, type Member } from "./type-graph.js";

export interface Field {
  readonly key: string;
  readonly type: string;
  readonly optional: boolean;
  /** Text that has been through `commentText`. */
  readonly doc?: string | undefined;
}

export interface Declaration {
  /** Such as `StoredPort extends Port`. */
  readonly heading: string;
  readonly doc: string;
  readonly fields: readonly Field[];
  readonly open?: boolean | undefined;
}

/** TypeScript gives every object these, so a literal without the key would not fit `key?: string`. */
const INHERITED = new Set(
  "constructor toString toLocaleString valueOf hasOwnProperty isPrototypeOf propertyIsEnumerable".split(" "),
);

/** Go's convention, and its common variants. */
const DEPRECATED = /(^|\n|\. +)(Deprecated[:.,]|DEPRECATED\b)|^[Dd]eprecated\b/;

function docOf({ schema }: Member): string {
  const lines = [commentText(schema.description)];
  if (schema.default !== undefined) lines.push(`@default ${commentText(literal(schema.default))}`);
  if (DEPRECATED.test(schema.description)) lines.push("@deprecated");
  return lines.join("\n").trim();
}

export function writtenField(member: Member): Field {
  const optional = !member.required || member.schema.default !== undefined;
  return { key: member.key, type: member.type.text(false), optional, doc: docOf(member) };
}

/** The members that a stored form narrows. Their docs are inherited. */
export function storedFields(members: readonly Member[]): Field[] {
  return members.filter(differsWhenStored).map(({ key, type, required, schema }) => ({
    key,
    type: type.text(true),
    optional: !required && schema.default === undefined,
  }));
}

export function declarationsOf({ name, storedName, members, description, open, ref }: Interface): Declaration[] {
  const written = { heading: name, doc: commentText(description), fields: members.map(writtenField), open };
  if (!ref.hasStoredForm) return [written];
  return [written, { heading: `${storedName} extends ${name}`, doc: "", fields: storedFields(members) }];
}

function schemaOf({ fields }: Declaration): JSONSchema {
  const properties: Record<string, JSONSchema> = {};
  const required: string[] = [];
  for (const { key, type, optional, doc } of fields) {
    const absent = `${INHERITED.has(key) ? ` | kw.Inherited<${literal(key)}>` : ""} | undefined`;
    // The dot keeps a key such as `$ref` or `__proto__` from meaning anything to the library.
    properties[`.${key}`] = {
      tsType: optional && type !== "unknown" ? type + absent : type,
      ...(doc && { description: doc }),
    };
    if (!optional) required.push(`.${key}`);
  }
  return { type: "object", properties, required, additionalProperties: false };
}

/** Lays out the library's unformatted members, as its own formatter would triple the run time. */
function layOut(body: string): string {
  let text = "";
  for (const [, comment, quotedKey = "", rest] of body.matchAll(
    /(?:\/\*\*\n \* ([^]*?)\n \*\/\n)?("(?:[^"\\]|\\.)*")([^\n]*)\n/g,
  )) {
    if (comment !== undefined) text += docBlock(comment.split("\n * "), "  ");
    text += `  readonly ${propertyKey((JSON.parse(quotedKey) as string).slice(1))}${rest};\n`;
  }
  return text;
}

/** Prints flat, hoisted declarations: given nested schemas, the library repeats and mistypes them. */
export async function printDeclarations(declarations: readonly Declaration[]): Promise<string> {
  const properties = Object.fromEntries(declarations.map((declaration, index) => [`d${index}`, schemaOf(declaration)]));
  const printed = await compile({ type: "object", properties, additionalProperties: false }, "All", {
    bannerComment: "",
    format: false,
    $refOptions: { resolve: { external: false } },
  });
  const bodies = printed.split(/\nd\d+\?: \{\n/).slice(1);
  if (bodies.length !== declarations.length) throw new Error("json-schema-to-typescript printed an unknown layout");
  return declarations
    .map(({ heading, doc, open }, index) => {
      const others = open ? "  readonly [key: string]: unknown;\n" : "";
      return `${docBlock(doc ? doc.split("\n") : [], "")}export interface ${heading} {\n${layOut(bodies[index] ?? "")}${others}}\n`;
    })
    .join("\n");
}

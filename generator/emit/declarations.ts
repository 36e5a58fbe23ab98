import type { TInterface } from "json-schema-to-typescript/dist/src/types/AST.js";
import { DEFAULT_OPTIONS, generateType } from "./libraries.js";
import { commentText, docBlock, escapeInvisible, literal } from "./text.js";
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

function syntaxOf(fields: readonly Field[]): TInterface {
  const params = fields.map(({ key, type, optional }) => {
    const absent = `${INHERITED.has(key) ? ` | kw.Inherited<${literal(key)}>` : ""} | undefined`;
    const ast = { type: "CUSTOM_TYPE", params: optional && type !== "unknown" ? type + absent : type } as const;
    return {
      ast,
      keyName: key,
      isRequired: !optional,
      isIndexSignature: false,
      isPatternProperty: false,
      isUnreachableDefinition: false,
    };
  });
  return { type: "INTERFACE", params, superTypes: [] };
}

/** The library prints a member a line. They are laid out here, as its formatter would triple the run time. */
export function printDeclaration({ heading, doc, fields, open }: Declaration): string {
  const lines = generateType(syntaxOf(fields), DEFAULT_OPTIONS).split("\n").slice(1);
  const members = fields.map(
    (field, index) =>
      `${docBlock(field.doc ? field.doc.split("\n") : [], "  ")}  readonly ${escapeInvisible(lines[index] ?? "")};\n`,
  );
  const others = open ? "  readonly [key: string]: unknown;\n" : "";
  return `${docBlock(doc ? doc.split("\n") : [], "")}export interface ${heading} {\n${members.join("")}${others}}\n`;
}

import type { ClassDeclarationStructure, CodeBlockWriter as Writer, ExportDeclarationStructure } from "ts-morph";
import type { StatusShape } from "../../runtime/resource/kind.js";
import { printStructure, StructureKind } from "./libraries.js";
import { expression, literal } from "./text.js";

export interface ClassModel {
  readonly name: string;
  /** A finished JSDoc block. */
  readonly doc: string;
  readonly statics: Readonly<Record<"apiVersion" | "kind" | "plural" | "scope", string>>;
  readonly statusShape: StatusShape | undefined;
  /** As JSON, for a kind that the project converts. */
  readonly schema: string | undefined;
  readonly instance: string;
  readonly types: Readonly<Record<"init" | "stored" | "status" | "condition", string>>;
  readonly updater: string;
}

export interface ExportModel {
  readonly file: string;
  /** Each as `[local, exported]`. */
  readonly values: readonly (readonly [string, string])[];
  readonly types: readonly (readonly [string, string])[];
}

const FORMAT = { indentNumberOfSpaces: 2 };

function block(entries: readonly string[]): string {
  return `{\n${entries.map((entry) => `  ${entry}\n`).join("")}}`;
}

function resourceClass({ name, statics, statusShape, schema, instance, types }: ClassModel): ClassDeclarationStructure {
  const constant = { isStatic: true, isReadonly: true };
  const shape = statusShape && Object.entries(statusShape).map(([key, value]) => `${key}: ${expression(value)},`);
  const phantom = block(Object.entries(types).map(([role, type]) => `${role}: ${type};`));
  return {
    kind: StructureKind.Class,
    isExported: true,
    name,
    extends: `kw.Resource<${instance}>`,
    properties: [
      ...Object.entries(statics).map(([key, value]) => ({ ...constant, name: key, initializer: literal(value) })),
      ...(shape
        ? [
            {
              ...constant,
              name: "statusShape",
              initializer: (writer: Writer) => writer.write(`${block(shape)} as const`),
            },
          ]
        : []),
      ...(schema ? [{ ...constant, name: '"~schema"', type: "string", initializer: literal(schema) }] : []),
      { ...constant, hasDeclareKeyword: true, name: '"~types"', type: (writer: Writer) => writer.write(phantom) },
    ],
    ctors: [{ parameters: [{ name: "init", type: types.init }], statements: "super(init);" }],
  };
}

function updaterClass({ name, updater, types, statusShape }: ClassModel): ClassDeclarationStructure {
  return {
    kind: StructureKind.Class,
    isExported: true,
    docs: [`Gathers edits to one ${name}'s status into one write. In a controller, use \`ctx.status\`.`],
    name: updater,
    extends: `kw.${statusShape?.conditionFields ? "ConditionUpdater" : "StatusUpdater"}<typeof ${name}>`,
    ctors: [{ parameters: [{ name: "object", type: types.stored }], statements: `super(${name}, object);` }],
  };
}

export function printClasses(model: ClassModel): string {
  const classes = [resourceClass(model), ...(model.statusShape ? [updaterClass(model)] : [])];
  const text = classes.map((structure) => `${printStructure(structure, FORMAT).trimEnd()}\n`).join("\n");
  // ts-morph gives the lines of a property's value one level too many.
  return model.doc + text.replace(/^ {2}(?= {4}\S| {2}\})/gm, "");
}

export function printIndex(kinds: readonly ExportModel[]): string {
  const specifiers = (pairs: ExportModel["values"], isTypeOnly: boolean): { name: string; isTypeOnly: boolean }[] =>
    pairs.map(([name, alias]) => ({ name, isTypeOnly, ...(alias !== name && { alias }) }));
  const statements = kinds.map(({ file, values, types }): ExportDeclarationStructure => ({
    kind: StructureKind.ExportDeclaration,
    moduleSpecifier: `./${file}.js`,
    namedExports: [...specifiers(values, false), ...specifiers(types, true)],
  }));
  return `${printStructure({ kind: StructureKind.SourceFile, statements }, FORMAT).trimEnd()}\n`;
}

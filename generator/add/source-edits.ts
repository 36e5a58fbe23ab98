// Adds to files that the user owns. ts-morph finds the places, and the rest of the text stays as it is.
import { createRequire } from "node:module";
import type * as Morph from "ts-morph";

const { Node, Project, SyntaxKind } = createRequire(import.meta.url)("ts-morph") as typeof Morph;

export interface Insertion {
  readonly at: number;
  readonly text: string;
}

export function parseSource(text: string): Morph.SourceFile {
  return new Project({ useInMemoryFileSystem: true, skipLoadingLibFiles: true }).createSourceFile("file.ts", text);
}

export function callsOf(file: Morph.SourceFile, name: string): Morph.CallExpression[] {
  return file.getDescendantsOfKind(SyntaxKind.CallExpression).filter((call) => call.getExpression().getText() === name);
}

/** The module that a class such as `WebApp` or `v1.WebApp` comes from, and its name there. */
export function importOf(
  file: Morph.SourceFile,
  expression: Morph.Node | undefined,
): { module: string; name: string } | undefined {
  const [local, member] = expression?.getText().split(".") ?? [];
  for (const declaration of file.getImportDeclarations()) {
    const module = declaration.getModuleSpecifierValue();
    const named = declaration.getNamedImports().find((it) => (it.getAliasNode()?.getText() ?? it.getName()) === local);
    if (named) return { module, name: named.getName() };
    if (member && declaration.getNamespaceImport()?.getText() === local) return { module, name: member };
  }
  return undefined;
}

export function newImport(file: Morph.SourceFile, statement: string): Insertion {
  const last = file.getImportDeclarations().at(-1);
  return last ? { at: last.getEnd(), text: `\n${statement}` } : { at: 0, text: `${statement}\n` };
}

/** `wanted`, or that with a number if the file uses it already. */
export function freeName(file: Morph.SourceFile, wanted: string): string {
  const used = new Set(file.getDescendantsOfKind(SyntaxKind.Identifier).map((it) => it.getText()));
  let name = wanted;
  for (let number = 2; used.has(name); number++) name = `${wanted}_${number}`;
  return name;
}

export function objectLiteral(node: Morph.Node | undefined): Morph.ObjectLiteralExpression | undefined {
  return Node.isObjectLiteralExpression(node) ? node : undefined;
}

/** Undefined unless the property is written as a list in place. */
export function listIn(
  object: Morph.ObjectLiteralExpression | undefined,
  key: string,
): Morph.ArrayLiteralExpression | undefined {
  const property = object?.getProperty(key);
  return Node.isPropertyAssignment(property)
    ? property.getInitializerIfKind(SyntaxKind.ArrayLiteralExpression)
    : undefined;
}

/** Puts `text` first in a list or an object, where it needs no comma before it. */
export function atStartOf(node: Morph.Node, text: string): Insertion {
  return { at: node.getStart() + 1, text };
}

export function inserted(text: string, insertions: readonly Insertion[]): string {
  const lineEnd = text.includes("\r\n") ? "\r\n" : "\n";
  // The parser counts from after a byte order mark.
  const shift = text.startsWith("\uFEFF") ? 1 : 0;
  return insertions
    .toSorted((a, b) => a.at - b.at)
    .reduceRight(
      (whole, it) => whole.slice(0, it.at + shift) + it.text.replaceAll("\n", lineEnd) + whole.slice(it.at + shift),
      text,
    );
}

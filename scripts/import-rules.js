// The lint rules that keep imports going one way. docs/architecture.md gives the layers.
import fs from "node:fs";
import { dirname, relative, resolve } from "node:path";
import ts from "typescript";

const inside = (folder, names) => names.split(" ").map((name) => `${folder}/${name}`);

/** A path may import only from those before it. The longest match counts. */
const LAYERS = [
  ...inside("runtime", "core retry resource schema client events informer cache queue reconcile workloads"),
  ...inside(
    "runtime/controller",
    "define records children externals tracking inventory abilities run remote assignment",
  ),
  ...inside("runtime", "controller operator tracing webhooks"),
  "runtime",
  ...inside("tooling", "net manifest samples rbac control-plane simulation"),
  "testing",
  ...inside("generator", "crd diff emit project add"),
  ...inside("cli", "validate migrate deploy uninstall preview explain dev"),
  "cli",
];

const portable = (file) => relative(process.cwd(), file).replaceAll("\\", "/");
const sourceOf = (from, specifier) => resolve(dirname(from), specifier.replace(/\.js$/, ".ts"));

function layerOf(file) {
  const matches = LAYERS.filter((layer) => portable(file).startsWith(`${layer}/`));
  return matches.sort((a, b) => b.length - a.length)[0];
}

const imports = new Map();

/** Imports of types and dynamic ones count too. */
function importsOf(file) {
  if (!imports.has(file)) {
    const { importedFiles } = ts.preProcessFile(fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "");
    const own = importedFiles.filter(({ fileName }) => fileName.startsWith("."));
    imports.set(
      file,
      own.map(({ fileName }) => sourceOf(file, fileName)),
    );
  }
  return imports.get(file);
}

/** The shortest chain of imports from one file to another. */
function chainBetween(start, end) {
  const chains = new Map([[start, [start]]]);
  for (const [file, chain] of chains) {
    if (file === end) return chain;
    for (const next of importsOf(file)) if (!chains.has(next)) chains.set(next, [...chain, next]);
  }
  return undefined;
}

function ruleOf(faultIn) {
  const create = (context) => ({
    "ImportDeclaration, ImportExpression, ExportNamedDeclaration, ExportAllDeclaration"({ source }) {
      if (!source?.value?.startsWith(".")) return;
      const message = faultIn(context.filename, sourceOf(context.filename, source.value));
      if (message) context.report({ node: source, message });
    },
  });
  return { create };
}

export default {
  rules: {
    "one-way": ruleOf((file, imported) => {
      const [from, to] = [layerOf(file), layerOf(imported)];
      if (!from) return "Add this file's folder to LAYERS in scripts/import-rules.js.";
      const isAllowed = LAYERS.indexOf(to) <= LAYERS.indexOf(from) && (to !== "testing" || from === to);
      return isAllowed ? undefined : `${from} may not import from ${to}. See docs/architecture.md.`;
    }),
    "no-circle": ruleOf((file, imported) => {
      const chain = chainBetween(imported, file);
      return chain && `This import is part of a circle: ${chain.map(portable).join(" -> ")}`;
    }),
  },
};

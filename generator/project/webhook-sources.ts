// What can be told of a project's webhooks from their text, before the code that they import has been generated.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gitTexts } from "../crd/git-source.js";
import type { Crd } from "../crd/model.js";
import { GENERATED_DIR, WEBHOOKS_DIR } from "../emit/layout.js";
import { pascalCase } from "../emit/text.js";
import { filesBelow, modulesIn } from "./stale.js";

interface Source {
  readonly path: string;
  readonly text: string;
}

const isSource = (path: string): boolean => /\.[mc]?[jt]s$/.test(path) && !/\.(test|spec|d)\.\w+$/.test(path);

function sourcesBelow(root: string, folder: string): Source[] {
  const files = filesBelow(root, folder).filter((path) => isSource(path) && !path.startsWith(`${GENERATED_DIR}/`));
  return files.map((path) => ({ path, text: readFileSync(join(root, path), "utf8") }));
}

/** Those in subfolders that use our webhooks are loaded too, so that one which nothing serves can be reported. */
export function webhookModules(root: string): string[] {
  const ours = sourcesBelow(root, WEBHOOKS_DIR).filter(({ text }) => text.includes("kubewright/webhooks"));
  return [...new Set([...modulesIn(root, WEBHOOKS_DIR), ...ours.map(({ path }) => path)])];
}

export type ConvertedTest = (crd: Pick<Crd, "group" | "kind">) => boolean;

/** Tells whether some file of the project defines a conversion for a kind, whatever it calls the class. */
export function convertedKinds(root: string): ConvertedTest {
  return convertedBy(sourcesBelow(root, WEBHOOKS_DIR).map(({ text }) => text));
}

/** The same, for the project as it was at a git ref. */
export async function convertedKindsAt(ref: string, root: string): Promise<ConvertedTest> {
  return convertedBy(await gitTexts(ref, join(root, WEBHOOKS_DIR), isSource));
}

function convertedBy(texts: readonly string[]): ConvertedTest {
  const sources = texts.filter((source) => source.includes("defineConversion"));
  return ({ group, kind }) =>
    sources.some((source) => {
      const className = `${pascalCase(kind)}(?:Resource)?`;
      const aliases = [...source.matchAll(new RegExp(`\\b${className} as (\\w+)`, "g"))].map(([, alias]) => alias);
      const call = new RegExp(`defineConversion(<.*>)?\\(\\s*(\\w+\\.)?(${[className, ...aliases].join("|")})\\b`);
      return source.includes(`/${group}/`) && call.test(source);
    });
}

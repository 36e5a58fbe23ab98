// What can be told of a project's webhooks from their text, before the code that they import has been generated.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Crd } from "../crd/model.js";
import { WEBHOOKS_DIR } from "../emit/layout.js";
import { pascalCase } from "../emit/text.js";
import { filesBelow, modulesIn } from "./stale.js";

function sourcesOf(root: string): string[] {
  const files = filesBelow(root, WEBHOOKS_DIR).filter(
    (path) => /\.[mc]?[jt]s$/.test(path) && !/\.(test|spec)\.\w+$/.test(path),
  );
  return files.map((path) => readFileSync(join(root, path), "utf8"));
}

/** A project of an earlier release may keep other code in this folder. It is not loaded unless something there is ours. */
export function webhookModules(root: string): string[] {
  const isOurs = sourcesOf(root).some((source) => source.includes("kubewright/webhooks"));
  return isOurs ? modulesIn(root, WEBHOOKS_DIR) : [];
}

export type ConvertedTest = (crd: Pick<Crd, "group" | "kind">) => boolean;

/** Tells whether some file of the project defines a conversion for a kind, whatever it calls the class. */
export function convertedKinds(root: string): ConvertedTest {
  const sources = sourcesOf(root).filter((source) => source.includes("defineConversion"));
  return ({ group, kind }) =>
    sources.some((source) => {
      const className = `${pascalCase(kind)}(?:Resource)?`;
      const aliases = [...source.matchAll(new RegExp(`\\b${className} as (\\w+)`, "g"))].map(([, alias]) => alias);
      const call = new RegExp(`defineConversion\\(\\s*(\\w+\\.)?(${[className, ...aliases].join("|")})\\b`);
      return source.includes(`/${group}/`) && call.test(source);
    });
}

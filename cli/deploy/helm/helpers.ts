// The named templates of a chart, from templates/helm.
// All charts under one parent share their names, and the last definition wins. So each name holds a digest of the code.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { PACKAGE_ROOT } from "../../../generator/project/own-package.js";
import { codeOf } from "./template.js";

const SOURCE = ["helpers.tpl", "crds.tpl"]
  .map((name) => readFileSync(join(PACKAGE_ROOT, "templates/helm", name), "utf8"))
  .join("\n");
const PREFIX = `kubewright-${createHash("sha256").update(SOURCE).digest("hex").slice(0, 8)}`;

export const HELPERS = SOURCE.replace(/\b(define|include) "kubewright\./g, `$1 "${PREFIX}.`);

/** The code that calls one of them. */
export function includeHelper(name: string, argument: unknown): string {
  return `include "${PREFIX}.${name}" ${codeOf(argument)}`;
}

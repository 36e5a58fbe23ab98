// The copy of `@opentelemetry/api` that a project's code gets, which tracing must know of.
import { join } from "node:path";
import { literal } from "../../../generator/emit/text.js";
import { PACKAGE_ROOT, readJson } from "../../../generator/project/own-package.js";
import { findInstalled } from "./installed.js";

const API = "@opentelemetry/api";

/** The minor version alone decides which copy sees which. */
function minorVersionFrom(from: string): number | undefined {
  const folder = findInstalled(API, from);
  const version = folder && readJson<{ version?: string }>(join(folder, "package.json"))?.version;
  return version ? Number(version.split(".")[1]) : undefined;
}

/** Statements for a module in `root`. They define `projectApi`, which `startTracing` takes. */
export function projectApiSource(root: string): string {
  const theirs = minorVersionFrom(root);
  if (theirs === undefined) return "const projectApi = undefined;";
  const isOlder = theirs < (minorVersionFrom(PACKAGE_ROOT) ?? 0);
  return `import { context, diag, propagation, trace } from ${literal(API)};
const projectApi = { api: { context, diag, propagation, trace }, isOlder: ${isOlder} };`;
}

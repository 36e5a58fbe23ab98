import { readFileSync } from "node:fs";
import { join } from "node:path";
import { PLAN_VARIABLE } from "../../../runtime/operator/uninstall/plan.js";
import { PACKAGE_ROOT } from "../../../generator/project/own-package.js";

/** Users' Dockerfiles name this file. */
export const START_FILE = "operator.mjs";
export const BUNDLE_FILE = "operator-main.mjs";

/** It is apart from the bundle, so that signals are handled before Node reads the bundle or any package. */
export function startFile(): Buffer {
  const earlySignals = readFileSync(join(PACKAGE_ROOT, "dist/cli/deploy/bundle/early-signals.js"), "utf8");
  return Buffer.from(
    `${earlySignals}await startUnlessStopped("${PLAN_VARIABLE}", async () => (await import("./${BUNDLE_FILE}")).start);\n`,
  );
}

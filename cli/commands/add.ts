import { resolve } from "node:path";
import { admissionFiles } from "../../generator/add/admission.js";
import { conversionFiles } from "../../generator/add/conversion.js";
import { PLACEHOLDER } from "../../generator/add/converter-code.js";
import { projectKinds } from "../../generator/add/find-kind.js";
import { loadConfig } from "../../generator/project/config.js";
import { generate } from "../../generator/project/generate.js";
import { findPackageManager } from "../../generator/project/package-manager.js";
import { exists } from "../../generator/project/stale.js";
import { applyChanges } from "../../generator/project/write-files.js";
import type { Terminal } from "../terminal.js";

export async function addCommand(what: "admission" | "conversion", kind: string, terminal: Terminal): Promise<void> {
  const root = resolve(".");
  const config = await loadConfig(root);
  // `generate` reads the same files below, and gives their warnings.
  const kinds = await projectKinds(root, config, {
    warn: () => undefined,
    progress: (text) => terminal.progress(text),
  });
  const write =
    what === "admission"
      ? await admissionFiles(root, config, kinds, kind)
      : conversionFiles(root, kinds, kind, terminal);
  const lines = [...write.keys()].map((path) => `${exists(root, path) ? "Added to" : "Wrote"} ${path}`);
  applyChanges(root, { write, remove: [] });
  if (kinds.length > 0) await generate({ root, inputs: [], typesOnly: true, reporter: terminal });
  const isUnfinished = [...write.values()].some((text) => text.includes(PLACEHOLDER));
  const next = isUnfinished
    ? [`The versions differ where it says ${PLACEHOLDER}. Fill those in, and run: ${findPackageManager(root).run} test`]
    : [];
  terminal.print([...(lines.length > 0 ? lines : ["Every version has its spoke."]), ...next].join("\n"));
}

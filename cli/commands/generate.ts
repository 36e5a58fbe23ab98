import { resolve } from "node:path";
import { InputError } from "../../tooling/manifest/input-error.js";
import { CONFIG_FILE, CONTROLLERS_DIR } from "../../generator/emit/layout.js";
import { generate, type GenerateResult } from "../../generator/project/generate.js";
import { findPackageManager } from "../../generator/project/package-manager.js";
import { count, type Terminal } from "../terminal.js";

export interface GenerateFlags {
  readonly out: string;
  readonly typesOnly?: boolean;
  readonly check?: boolean;
  readonly fromCluster?: true | string[];
  readonly kubeconfig?: string;
  readonly context?: string;
}

const MAX_LISTED = 8;

function summary({ crdCount, written, removed, created }: GenerateResult, out: string): string {
  const changes =
    written.length + removed.length === 0
      ? "the generated code is up to date"
      : `wrote ${count(written.length, "generated file")}`;
  const lines = [
    `Read ${count(crdCount, "CRD")}: ${changes}${removed.length > 0 ? `, removed ${removed.length}` : ""}.`,
  ];
  const stubs = created.filter((path) => path.startsWith(CONTROLLERS_DIR) && !path.endsWith(".test.ts"));
  if (stubs.length > 0) lines.push("", "Yours to fill in:", ...stubs.slice(0, MAX_LISTED).map((path) => `  ${path}`));
  if (stubs.length > MAX_LISTED) lines.push(`  and ${stubs.length - MAX_LISTED} more`);
  if (created.includes(CONFIG_FILE)) {
    const { install, exec } = findPackageManager(resolve(out));
    lines.push("", "Next:", ...(out === "." ? [] : [`  cd ${out}`]), `  ${install}`, `  ${exec} kubewright dev`);
  }
  return lines.join("\n");
}

export async function generateCommand(inputs: string[], flags: GenerateFlags, terminal: Terminal): Promise<void> {
  const { out, typesOnly, check, fromCluster, kubeconfig, context } = flags;
  if (!fromCluster && (kubeconfig ?? context) !== undefined) {
    throw new InputError("--kubeconfig and --context go with --from-cluster.");
  }
  const cluster =
    fromCluster &&
    (await import("../../generator/crd/cluster-source.js")).clusterSource(fromCluster === true ? [] : fromCluster, {
      kubeconfig,
      context,
    });
  const result = await generate({ root: out, inputs, cluster, typesOnly, check, reporter: terminal });
  if (!check) return terminal.print(summary(result, out));
  const stale = [
    ...result.written.map((path) => `  out of date: ${path}`),
    ...result.removed.map((path) => `  left over:   ${path}`),
  ];
  if (stale.length === 0) return terminal.print("The generated code is up to date.");
  terminal.print(["The generated code is stale. Run kubewright generate.", ...stale].join("\n"));
  process.exitCode = 1;
}

import { InputError } from "../../tooling/manifest/input-error.js";
import { compareCrds } from "../../generator/diff/compare-crds.js";
import { describeFinding, type Finding, isBreaking } from "../../generator/diff/finding.js";
import { readAgainstCluster, readSides, type Sides } from "../../generator/project/diff-sides.js";
import { count, type Terminal } from "../terminal.js";

export interface DiffFlags {
  readonly format: "text" | "json";
  readonly fromCluster?: boolean;
  readonly kubeconfig?: string;
  readonly context?: string;
}

function sidesOf(
  first: string | undefined,
  second: string | undefined,
  { fromCluster, kubeconfig, context }: DiffFlags,
  terminal: Terminal,
): Promise<Sides> {
  if (fromCluster) {
    if (second !== undefined) throw new InputError("--from-cluster stands for OLD. Give only NEW, or nothing.");
    return readAgainstCluster(first, { kubeconfig, context }, terminal);
  }
  if ((kubeconfig ?? context) !== undefined) throw new InputError("--kubeconfig and --context go with --from-cluster.");
  if (first === undefined) throw new InputError("Name the old CRDs: a path, git:REF or --from-cluster.");
  return readSides(first, second, terminal);
}

/** Breaking changes come last, where a terminal leaves them in view. */
function asText(findings: readonly Finding[], { old, next }: Sides): string {
  const errors = findings.filter(isBreaking);
  const warnings = findings.filter((finding) => !isBreaking(finding));
  const compared = count(new Set([...old.keys(), ...next.keys()]).size, "CRD");
  const outcome =
    findings.length === 0
      ? "no change"
      : `${count(errors.length, "breaking change")}, ${count(warnings.length, "warning")}`;
  const paragraphs = [...warnings, ...errors].map((finding) => `${finding.severity}: ${describeFinding(finding)}`);
  return [...paragraphs, `Compared ${compared}: ${outcome}.`].join("\n\n");
}

export async function diffCommand(
  first: string | undefined,
  second: string | undefined,
  flags: DiffFlags,
  terminal: Terminal,
): Promise<void> {
  terminal.divertConsole();
  const sides = await sidesOf(first, second, flags, terminal);
  const findings = compareCrds(sides.old, sides.next);
  if (findings.some(isBreaking)) process.exitCode = 1;
  if (flags.format === "text") return terminal.print(asText(findings, sides));
  terminal.clearProgress();
  process.stdout.write(`${JSON.stringify(findings, undefined, 2)}\n`);
}

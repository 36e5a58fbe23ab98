import { basename } from "node:path";
import { printable } from "../../runtime/core/log-format.js";
import { findManifestFiles, readLimited, readText } from "../../tooling/manifest/files.js";
import { InputError } from "../../tooling/manifest/input-error.js";
import { fileSources, STDIN } from "../../generator/crd/read-crds.js";
import { CONFIG_FILE } from "../../generator/emit/layout.js";
import { configPaths } from "../../generator/project/config-paths.js";
import { exists } from "../../generator/project/stale.js";
import type { Verdict } from "../validate/judge.js";
import { KnownKinds } from "../validate/known-kinds.js";
import { readOldObjects } from "../validate/old-objects.js";
import { type Finding, type TextSource, validateFile } from "../validate/validate-file.js";
import { count, type Terminal } from "../terminal.js";

export interface ValidateFlags {
  readonly crds?: string[];
  readonly old?: string[];
  readonly format: "text" | "json";
}

const MAX_LISTED_KINDS = 6;

async function projectCrdPaths(): Promise<string[]> {
  if (!exists(".", CONFIG_FILE)) {
    throw new InputError(`There is no ${CONFIG_FILE} here. Run this in a project, or name the CRDs: --crds crds/`);
  }
  const { crds = [], readCrds = [] } = await (
    await import("../../generator/project/config.js")
  ).loadConfig(process.cwd());
  return configPaths(".", [...crds, ...readCrds]);
}

async function textSources(paths: readonly string[]): Promise<TextSource[]> {
  const files = await findManifestFiles(paths.filter((path) => path !== STDIN));
  const sources = files
    .filter((file) => !/^kustomization\.ya?ml$/.test(basename(file)))
    .map((name) => ({ name, read: () => readText(name) }));
  const name = "standard input";
  return paths.includes(STDIN) ? [...sources, { name, read: () => readLimited(process.stdin, name) }] : sources;
}

function lineOf({ file, line, path, message, severity }: Finding): string {
  const text = `${file}:${line}: ${severity.replace("-", " ")}: ${path && `${path}: `}${message}`;
  return text
    .split("\n")
    .map((part) => part.trim())
    .filter((part) => part !== "")
    .join(" ");
}

function summary(verdicts: readonly Verdict[], findings: readonly Finding[], hasOld: boolean): string {
  const howMany = (was: Verdict["was"]): number => verdicts.filter((it) => it.was === was).length;
  const of = (severity: Finding["severity"]): number => findings.filter((it) => it.severity === severity).length;
  const tally = [
    of("error") > 0 ? count(of("error"), "error") : "no errors",
    ...(of("warning") > 0 ? [count(of("warning"), "warning")] : []),
    ...(of("not-checked") > 0 ? [`${of("not-checked")} not checked`] : []),
  ];
  const updates = hasOld ? ` (${count(howMany("updated"), "update")})` : "";
  const checked = `Checked ${count(howMany("checked") + howMany("updated"), "resource")}${updates}: ${tally.join(", ")}.`;
  const kinds = [...new Set(verdicts.flatMap((it) => (it.was === "skipped" ? [printable(it.kind)] : [])))];
  const listed = [...kinds.slice(0, MAX_LISTED_KINDS), ...(kinds.length > MAX_LISTED_KINDS ? ["others"] : [])];
  return kinds.length > 0 ? `${checked} Skipped ${howMany("skipped")} with no CRD: ${listed.join(", ")}.` : checked;
}

export async function validateCommand(paths: string[], flags: ValidateFlags, terminal: Terminal): Promise<void> {
  const { old = [], format } = flags;
  terminal.divertConsole();
  const crds = flags.crds ?? (await projectCrdPaths());
  if ([paths, crds, old].filter((list) => list.includes(STDIN)).length > 1) {
    throw new InputError("Standard input can be read only once. Put the other input in a file.");
  }
  const kinds = await KnownKinds.read(await fileSources(crds, terminal), terminal);
  if (kinds.isEmpty) {
    throw new InputError(`There is no CRD in ${crds.join(", ") || CONFIG_FILE}. Name them with --crds.`);
  }
  const standards = { kinds, olds: await readOldObjects(await fileSources(old, terminal)) };

  const reports = [];
  for (const source of await textSources(paths)) {
    terminal.progress(`Checking ${source.name}`);
    reports.push(await validateFile(source, standards, (message) => terminal.warn(message)));
  }
  const verdicts = reports.flatMap((report) => report.verdicts);
  const findings = reports.flatMap((report) => report.findings);
  if (verdicts.length + findings.length === 0) {
    throw new InputError(
      `There is no resource in ${paths.map((it) => (it === STDIN ? "standard input" : it)).join(", ")}.`,
    );
  }
  const total = summary(verdicts, findings, old.length > 0);
  if (format === "json") {
    terminal.print(JSON.stringify(findings, undefined, 2));
    terminal.note(total);
  } else terminal.print([...findings.map(lineOf), total].join("\n"));
  if (findings.some(({ severity }) => severity === "error")) process.exitCode = 1;
}

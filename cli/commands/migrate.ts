import { resolve } from "node:path";
import type { Client } from "../../runtime/client/client.js";
import { createClient } from "../../runtime/client/create-client.js";
import { InputError } from "../../tooling/manifest/input-error.js";
import { explainRefusal, migrate, type Migration } from "../migrate/migrate.js";
import { findCrd, type Target, targetOf } from "../migrate/target.js";
import { count, type Terminal } from "../terminal.js";

export interface MigrateFlags {
  readonly context: string;
  readonly kubeconfig?: string;
  readonly dryRun?: boolean;
}

/** A log has no line to overwrite, so it gets one this often. */
const LOG_PROGRESS_EVERY_MS = 5000;

async function projectCrdNames(terminal: Terminal): Promise<string[]> {
  const { CONFIG_FILE } = await import("../../generator/emit/layout.js");
  const { exists } = await import("../../generator/project/stale.js");
  const root = resolve(".");
  if (!exists(root, CONFIG_FILE)) {
    throw new InputError(`There is no ${CONFIG_FILE}. Name the CRDs or kinds to migrate.`);
  }
  const { crds } = await (await import("../../generator/project/config.js")).loadConfig(root);
  const { configPaths } = await import("../../generator/project/config-paths.js");
  const { fileSources, readCrds } = await import("../../generator/crd/read-crds.js");
  const names = [];
  for await (const { crd } of readCrds(await fileSources(configPaths(root, crds), terminal), terminal)) {
    names.push(crd.name);
  }
  if (names.length === 0) throw new InputError(`${CONFIG_FILE} lists no crds. Name the CRDs or kinds to migrate.`);
  return names;
}

function progressOn(terminal: Terminal): (seen: number, total: number | undefined) => void {
  let loggedAtMs = -Infinity;
  return (seen, total) => {
    if (seen === total) return;
    const line = total === undefined ? `  ${seen} so far` : `  ${seen} of ${total}`;
    if (process.stderr.isTTY) return terminal.progress(line);
    if (performance.now() - loggedAtMs < LOG_PROGRESS_EVERY_MS) return;
    loggedAtMs = performance.now();
    terminal.note(line);
  };
}

function report(target: Target, { tally, problem }: Migration, dryRun: boolean, terminal: Terminal): void {
  const { crd, storageVersion, storedVersions } = target;
  const say = (done: string, planned: string, rest: string): void =>
    terminal.print(`  ${dryRun ? `Would ${planned}` : done} ${rest}.`);
  say("Rewrote", "rewrite", `${count(tally.rewritten, "object")} as ${storageVersion}`);
  if (tally.deleted > 0) say("Skipped", "skip", `${count(tally.deleted, "object")} deleted meanwhile`);
  if (tally.cleaned > 0) say("Cleaned", "clean", `the managedFields of ${count(tally.cleaned, "object")}`);
  if (problem !== undefined) {
    throw new Error(`${problem}\nstatus.storedVersions of ${crd.metadata.name} is unchanged. It is safe to run again.`);
  }
  if (storedVersions.length === 1) terminal.print(`  status.storedVersions is [${storageVersion}] already.`);
  else say("Trimmed", "trim", `status.storedVersions from [${storedVersions.join(", ")}] to [${storageVersion}]`);
  for (const apiVersion of tally.otherApiVersions) {
    terminal.print(
      `  managedFields still name ${apiVersion}. Before you remove that version, stop serving it and run this again.`,
    );
  }
}

async function migrateOne(client: Client, word: string, dryRun: boolean, terminal: Terminal): Promise<void> {
  const target = targetOf(await findCrd(client, word));
  terminal.print(target.crd.metadata.name);
  const migration = await migrate(client, target, {
    dryRun,
    onProgress: progressOn(terminal),
    onDisowned: ({ manager, path }) =>
      terminal.warn(
        `"${manager}" applied ${path}, which ${target.kind.apiVersion} does not have. ` +
          "An apply cannot remove what took its place until one has set it.",
      ),
  });
  report(target, migration, dryRun, terminal);
}

export async function migrateCommand(given: readonly string[], flags: MigrateFlags, terminal: Terminal): Promise<void> {
  const { kubeconfig, context, dryRun = false } = flags;
  if (!context) throw new InputError("--context is empty. Name the cluster's context.");
  const words = given.length > 0 ? given : await projectCrdNames(terminal);
  const client = await createClient({ kubeconfig, context, fieldManager: "kubewright-migrate" });
  try {
    for (const word of new Set(words)) {
      await migrateOne(client, word, dryRun, terminal).catch((error) => {
        terminal.error(`${word}: ${explainRefusal(error)}`);
        process.exitCode = 1;
      });
    }
  } finally {
    await client.close();
  }
}

// Turns the arguments of `diff` into the two sets of CRDs.
import { resolve } from "node:path";
import type { ClientOptions } from "../../runtime/client/options.js";
import { InputError } from "../../tooling/manifest/input-error.js";
import { gitSources } from "../crd/git-source.js";
import { fileSources, type Reporter, type Source, STDIN } from "../crd/read-crds.js";
import { assumeConverted, type Definitions, readDefinitions } from "../diff/definition.js";
import { CONFIG_FILE } from "../emit/layout.js";
import { configPaths } from "./config-paths.js";
import { exists } from "./stale.js";
import { convertedKinds, convertedKindsAt, type ConvertedTest } from "./webhook-sources.js";

const GIT = "git:";

export interface Sides {
  readonly old: Definitions;
  readonly next: Definitions;
}

const isPath = (side: string | undefined): side is string =>
  side !== undefined && side !== STDIN && !side.startsWith(GIT);

async function projectPaths(): Promise<string[]> {
  const root = resolve(".");
  if (!exists(root, CONFIG_FILE)) {
    throw new InputError(`There is no ${CONFIG_FILE} to say where the CRDs are. Give their path as NEW.`);
  }
  const { crds = [] } = await (await import("./config.js")).loadConfig(root);
  if (crds.length === 0) throw new InputError(`${CONFIG_FILE} lists no crds. Give their path as NEW.`);
  return configPaths(root, crds);
}

async function atLeastOne(sources: readonly Source[], where: string, reporter: Reporter): Promise<Definitions> {
  const definitions = await readDefinitions(sources, reporter);
  if (definitions.size > 0) return definitions;
  throw new InputError(
    `No CustomResourceDefinition in ${where}. Give the CRDs themselves, not resources of their kinds.`,
  );
}

/** `paths` are what to read at a git ref, or for the project. Undefined if a ref has none of them. */
async function readSide(
  side: string | undefined,
  paths: readonly string[],
  reporter: Reporter,
): Promise<Definitions | undefined> {
  if (side?.startsWith(GIT)) {
    const sources = await gitSources(side.slice(GIT.length), paths, reporter);
    return sources && atLeastOne(sources, `${paths.join(", ")} at ${side}`, reporter);
  }
  const inputs = side === undefined ? paths : [side];
  return atLeastOne(
    await fileSources(inputs, reporter),
    side === STDIN ? "standard input" : inputs.join(", "),
    reporter,
  );
}

async function readNew(side: string | undefined, paths: readonly string[], reporter: Reporter): Promise<Definitions> {
  const definitions = await readSide(side, paths, reporter);
  if (!definitions) throw new InputError(`No CustomResourceDefinition in ${side}. Check the ref.`);
  return definitions;
}

function conversionsOf(side: string | undefined): ConvertedTest | Promise<ConvertedTest> {
  const isProjectAtRef = side?.startsWith(GIT) && exists(resolve("."), CONFIG_FILE);
  return side && isProjectAtRef ? convertedKindsAt(side.slice(GIT.length), ".") : convertedKinds(".");
}

/** The old side counts as converted if the new one is, so that adding a conversion is no change and deleting one is. */
async function withConversions(
  { old, next }: Sides,
  oldSide: string | undefined,
  nextSide: string | undefined,
): Promise<Sides> {
  const [was, is] = await Promise.all([conversionsOf(oldSide), conversionsOf(nextSide)]);
  return { old: assumeConverted(old, (crd) => was(crd) || is(crd)), next: assumeConverted(next, is) };
}

/** With no `next`, the new side is the project's CRDs. */
export async function readSides(old: string, next: string | undefined, reporter: Reporter): Promise<Sides> {
  if (old === STDIN && next === STDIN) throw new InputError("Only one side can be standard input.");
  const chosenPaths = async (): Promise<string[]> => {
    if (isPath(next)) return [next];
    const borrowsOld = next !== undefined && isPath(old) && !exists(resolve("."), CONFIG_FILE);
    return borrowsOld ? [old] : projectPaths();
  };
  const usesPaths = next === undefined || [old, next].some((side) => side.startsWith(GIT));
  const paths = usesPaths ? await chosenPaths() : [];
  const after = await readNew(next, paths, reporter);
  return withConversions({ old: (await readSide(old, paths, reporter)) ?? new Map(), next: after }, old, next);
}

/** The old side is what the cluster has of the new side's CRDs. */
export async function readAgainstCluster(
  next: string | undefined,
  cluster: ClientOptions,
  reporter: Reporter,
): Promise<Sides> {
  const usesPaths = next === undefined || next.startsWith(GIT);
  const after = await readNew(next, usesPaths ? await projectPaths() : [], reporter);
  const { installedSource } = await import("../crd/cluster-source.js");
  const old = await readDefinitions([installedSource([...after.keys()], cluster)], reporter);
  if (old.size === 0) {
    throw new InputError("The cluster has none of these CRDs, so there is nothing to compare. Check the context.");
  }
  return withConversions({ old, next: after }, undefined, next);
}

// Runs each of a project's controllers once over its live resources.
import { declaredKinds } from "../../runtime/controller/tracking/watched-kind.js";
import { messageOf } from "../../runtime/core/errors.js";
import { compareText } from "../../runtime/core/json.js";
import { isForbidden } from "../../runtime/core/predicates.js";
import { InputError, show } from "../../tooling/manifest/input-error.js";
import { shardSelector } from "../../runtime/operator/main.js";
import { type Kind, resourceName } from "../../runtime/resource/kind.js";
import { Namespace } from "../../runtime/resource/kinds.generated.js";
import type { StoredObject } from "../../runtime/resource/metadata.js";
import { selectorMatcher, selectorText } from "../../runtime/resource/selector.js";
import { isWatched } from "../deploy/watched-namespaces.js";
import type { OpenProject } from "./open-project.js";
import { ControllerPreview } from "./controller-preview.js";
import type { RunPreview } from "./preview-attempt.js";

const RUNS_AT_ONCE = 8;

/** Whether some process of the operator would reconcile an object. */
export function scopeTest({ project: { config }, watched }: OpenProject): (object: StoredObject) => boolean {
  const shards = Object.keys(config.shards ?? {});
  const matchers = (shards.length > 0 ? shards : [undefined]).map((shard) =>
    selectorMatcher(shardSelector(config, shard)),
  );
  return ({ metadata: { labels, namespace } }) =>
    isWatched(namespace, watched) && matchers.some((matches) => matches(labels));
}

async function resourcesOf(
  kind: Kind,
  cluster: OpenProject,
  scopes: readonly (string | undefined)[],
): Promise<StoredObject[]> {
  const found = new Set<StoredObject>();
  for (const namespace of scopes) {
    const listing = await cluster.snapshot.load(kind, namespace);
    if (listing.is === "absent") {
      throw new InputError(
        `The cluster does not serve ${resourceName(kind)} as ${kind.apiVersion}. Install the CRD first, or check the context.`,
      );
    }
    if (listing.is === "failed") {
      const advice = isForbidden(listing.error) ? " If your rights are for one namespace, give --namespace." : "";
      throw new InputError(`Cannot list ${resourceName(kind)}: ${messageOf(listing.error)}.${advice}`);
    }
    for (const object of listing.objects) found.add(object);
  }
  return [...found].filter(scopeTest(cluster));
}

/** A mistyped namespace lists as empty, which would pass for no changes. */
async function checkNamespace(name: string, { watched, client, project }: OpenProject): Promise<void> {
  if (watched && !watched.includes(name)) {
    const selector = selectorText(project.config.namespaceSelector);
    const scope = selector ? `namespaceSelector: ${selector}` : `namespaces: ${watched.join(", ")}`;
    throw new InputError(`The operator does not watch ${name}. The config's ${scope}.`);
  }
  // Not everyone may read a Namespace. Any other trouble shows in the lists that follow.
  const isMissing = await client.get(Namespace, { name }).then(
    (found) => !found,
    () => false,
  );
  if (isMissing) throw new InputError(`There is no namespace ${show(name)}. Check --namespace and --context.`);
}

/** The runs tell of a failed setup themselves, if there are any. */
function isWorthTelling({ changes, actions, caveats, outcome }: RunPreview, hasRuns: boolean): boolean {
  return changes.length + actions.length + caveats.length > 0 || (outcome.is !== "done" && !hasRuns);
}

export async function previewAll(
  cluster: OpenProject,
  namespace: string | undefined,
  onProgress: (text: string) => void,
): Promise<RunPreview[]> {
  const { watched, project, snapshot } = cluster;
  if (namespace !== undefined) await checkNamespace(namespace, cluster);
  const scopes = namespace === undefined && watched ? watched : [namespace];
  const all: RunPreview[] = [];
  for (const { controller } of project.controllers) {
    const { definition } = controller;
    const resources = await resourcesOf(
      definition.kind,
      cluster,
      definition.kind.scope === "Cluster" ? [undefined] : scopes,
    );
    const kinds = resources.length > 0 ? declaredKinds(definition) : [];
    await Promise.all(kinds.flatMap((kind) => scopes.map((scope) => snapshot.load(kind, scope))));
    const preview = new ControllerPreview(definition, cluster);
    await preview.setUp();
    const runs: RunPreview[] = [];
    const queue = resources.values();
    const work = async (): Promise<void> => {
      for (const resource of queue) {
        runs.push((await preview.run(resource)).report);
        onProgress(`${definition.name}: ${runs.length} of ${resources.length}`);
      }
    };
    await Promise.all(Array.from({ length: Math.min(RUNS_AT_ONCE, definition.concurrency ?? RUNS_AT_ONCE) }, work));
    const setup = preview.setupReport();
    await preview.tearDown();
    if (isWorthTelling(setup, runs.length > 0)) all.push(setup);
    for (const run of runs.sort((a, b) => compareText(a.resource, b.resource))) all.push(run);
  }
  return all;
}

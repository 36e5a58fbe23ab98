// Reads all that `explain` tells of. What the caller may not read is named, and the rest goes on.
import { childKeyOf, ownerIdentityOf } from "../../runtime/controller/children/child-owner.js";
import type { Definition } from "../../runtime/controller/define/definition.js";
import type { Entries } from "../../runtime/controller/records/format.js";
import { HOME } from "../../runtime/controller/records/inventory.js";
import type { Thing } from "../../runtime/controller/records/things.js";
import { messageOf } from "../../runtime/core/errors.js";
import { compareText } from "../../runtime/core/json.js";
import { isForbidden } from "../../runtime/core/predicates.js";
import { InputError, show } from "../../tooling/manifest/input-error.js";
import { statedBuckets } from "../../runtime/operator/election/bucket-claims.js";
import { claimOf, competes, seemsHeld, statedScope } from "../../runtime/operator/election/claim.js";
import { listLeases } from "../../runtime/operator/election/find-leader.js";
import { mayOverlap, scopeOf } from "../../runtime/operator/election/scope.js";
import { allShardSelectors, shardSelector } from "../../runtime/operator/main.js";
import { namespaceSelectorOf } from "../../runtime/operator/options.js";
import { bucketOf } from "../../runtime/resource/buckets.js";
import { type Kind, resourceName, type Stored } from "../../runtime/resource/kind.js";
import { ConfigMap, CoreEvent, Lease } from "../../runtime/resource/kinds.generated.js";
import { describe, type StoredObject } from "../../runtime/resource/metadata.js";
import { selectorMatcher } from "../../runtime/resource/selector.js";
import type { OpenProject } from "../preview/open-project.js";
import { scopeTest } from "../preview/preview.js";
import { ControllerPreview } from "../preview/controller-preview.js";
import type { RunPreview } from "../preview/preview-attempt.js";
import { isWatched } from "../deploy/watched-namespaces.js";
import { type Condition, conditionsOf } from "./conditions.js";
import { childFinder, familyOf, type Member } from "./family.js";
import { listedFamily } from "./listed-children.js";
import { remoteFamily } from "./remote-children.js";

export type Leader =
  | {
      readonly is: "leading";
      readonly holder: string;
      readonly renewedMs: number;
      readonly bucket?: number | undefined;
    }
  | { readonly is: "unheld"; readonly bucket: number; readonly namespace: string }
  | { readonly is: "nobody"; readonly lease: string; readonly namespace: string }
  | { readonly is: "unknown" };

export interface Happening {
  readonly type: string;
  readonly reason: string;
  readonly message: string;
  readonly atMs: number;
}

/** Its messages hold no value of a Secret that the next run reads. */
export interface Facts {
  readonly definition: Definition;
  readonly object: StoredObject;
  readonly conditions: readonly Condition[];
  /** False if the config's namespaces, selector or shards leave it out. */
  readonly isInScope: boolean;
  /** The config's `namespaceSelector`, if its namespace does not match that. */
  readonly unmatchedSelector: string | undefined;
  readonly children: readonly Member[];
  readonly things: readonly Thing[];
  /** Oldest first. */
  readonly events: readonly Happening[];
  readonly leader: Leader;
  readonly next: RunPreview;
  readonly unread: readonly string[];
  readonly nowMs: number;
}

type Unread = (kind: Kind, error: unknown) => void;

function definitionFor(subject: string, { project }: OpenProject): { definition: Definition; name: string } {
  const [word = "", name, extra] = subject.split("/");
  if (!name || extra !== undefined) throw new InputError(`${show(subject)} is not KIND/NAME, such as webapp/shop.`);
  const all = project.controllers.map(({ controller }) => controller.definition);
  const wanted = word.toLowerCase();
  const ofKind = all.filter(({ kind }) => [kind.kind.toLowerCase(), kind.plural, resourceName(kind)].includes(wanted));
  const definition = all.find((it) => it.name === wanted) ?? (ofKind.length === 1 ? ofKind[0] : undefined);
  if (definition) return { definition, name };
  const names = (ofKind.length > 0 ? ofKind : all).map((it) => it.name).join(", ");
  throw new InputError(
    `${ofKind.length > 0 ? "Several controllers reconcile" : "No controller reconciles"} ${show(word)}. Put one of these before the slash: ${names}.`,
  );
}

async function eventsOf({ client }: OpenProject, { metadata }: StoredObject): Promise<Happening[]> {
  const { items } = await client.list(CoreEvent, {
    namespace: metadata.namespace ?? "default",
    fieldSelector: `involvedObject.uid=${metadata.uid}`,
  });
  return items
    .map(({ type = "", reason = "", message = "", lastTimestamp, eventTime, metadata: { creationTimestamp } }) => {
      return { type, reason, message, atMs: Date.parse(lastTimestamp ?? eventTime ?? creationTimestamp) };
    })
    .sort((a, b) => a.atMs - b.atMs || compareText(a.reason, b.reason));
}

/** The Lease tells the number of buckets, as a chart's values may differ from the config. Without any, it holds all. */
function bucketIn(lease: Stored<typeof Lease>, { metadata }: StoredObject): { bucket?: number; isHeld: boolean } {
  const count = statedScope(lease)?.buckets;
  if (count === undefined) return { isHeld: true };
  const bucket = bucketOf(metadata.uid, count);
  return { bucket, isHeld: statedBuckets(lease, count)?.held.includes(bucket) ?? false };
}

async function leaderOf(
  { client, project: { config }, operatorNamespace }: OpenProject,
  definition: Definition,
  object: StoredObject,
): Promise<Leader> {
  const shard = Object.keys(config.shards ?? {}).find((it) =>
    selectorMatcher(shardSelector(config, it))(object.metadata.labels),
  );
  const { namespace, labels = {} } = object.metadata;
  const claim = claimOf(definition, {
    shard,
    shardSelectors: config.shards && allShardSelectors(config),
    labelSelector: shardSelector(config, shard) ?? "",
  });
  const covers = (lease: Stored<typeof Lease>): boolean => {
    const scope = statedScope(lease);
    const isInScope =
      !scope ||
      (selectorMatcher(scope.labelSelector)(labels) &&
        mayOverlap(scope, scopeOf(definition.kind, namespace ? [namespace] : [])));
    return isInScope && competes(claim, lease);
  };
  const leases = (await listLeases(client, operatorNamespace)).filter(covers);
  const live = leases
    .filter((it) => seemsHeld(it, client.clock.now()))
    .map((lease) => ({ lease, ...bucketIn(lease, object) }));
  const { lease, bucket, isHeld } = live.find((it) => it.isHeld) ?? live[0] ?? {};
  const { holderIdentity = "", renewTime = "" } = lease?.spec ?? {};
  if (isHeld) return { is: "leading", holder: holderIdentity, renewedMs: Date.parse(renewTime), bucket };
  if (bucket !== undefined) return { is: "unheld", bucket, namespace: lease?.metadata.namespace ?? operatorNamespace };
  return { is: "nobody", lease: claim.leaseName, namespace: leases[0]?.metadata.namespace ?? operatorNamespace };
}

async function previewNextRun(
  definition: Definition,
  cluster: OpenProject,
  object: StoredObject,
): ReturnType<ControllerPreview["run"]> {
  const preview = new ControllerPreview(definition, cluster);
  if (!object.metadata.deletionTimestamp) await preview.setUp();
  return preview.run(object).finally(() => preview.tearDown());
}

export async function gatherFacts(cluster: OpenProject, subject: string, namespace: string): Promise<Facts> {
  const { client, project } = cluster;
  const { definition, name } = definitionFor(subject, cluster);
  const { kind, owns } = definition;
  const ref = { name, namespace: kind.scope === "Namespaced" ? namespace : undefined };
  const object = await client.get(kind, ref);
  if (!object) throw new InputError(`There is no ${describe(kind, ref)}. Check the name, --namespace and --context.`);

  const unreadKinds = new Map<string, string>();
  const unread: Unread = (its, error) =>
    unreadKinds.set(resourceName(its), isForbidden(error) ? "forbidden" : messageOf(error));
  const orElse =
    <T>(its: Kind, fallback: T) =>
    (error: unknown): T => {
      unread(its, error);
      return fallback;
    };
  const find = childFinder(cluster.snapshot, unread);
  const [referenced, record, events, leader, { report, secrets }] = await Promise.all([
    familyOf(object, owns, find),
    new ControllerPreview(definition, cluster).readRecord(object).catch(orElse<Entries>(ConfigMap, {})),
    eventsOf(cluster, object).catch(orElse<Happening[]>(CoreEvent, [])),
    leaderOf(cluster, definition, object).catch(orElse<Leader>(Lease, { is: "unknown" })),
    previewNextRun(definition, cluster, object),
  ]);
  const owner = ownerIdentityOf(definition.name, object);
  const listed = await listedFamily(
    { snapshot: cluster.snapshot, find, unread },
    owner,
    record.inventory?.clusters[HOME],
  );
  const remote = await remoteFamily(cluster, definition, owner, record.inventory, unread);
  const children = new Map([...referenced, ...listed].map((it) => [childKeyOf(it.object, it.object.metadata), it]));
  const hidden = <T extends Condition | Happening>(it: T): T => ({
    ...it,
    reason: secrets.hiddenIn(it.reason),
    message: secrets.hiddenIn(it.message),
  });
  const hiddenBelow = (members: readonly Member[]): Member[] =>
    members.map((it) => ({ ...it, trouble: secrets.hiddenIn(it.trouble), children: hiddenBelow(it.children) }));
  return {
    definition,
    object,
    conditions: conditionsOf(object).map(hidden),
    isInScope: scopeTest(cluster)(object),
    unmatchedSelector: isWatched(ref.namespace, cluster.watched) ? undefined : namespaceSelectorOf(project.config),
    children: hiddenBelow([...children.values(), ...remote]),
    things: secrets.hiddenIn(record.externals?.things ?? []),
    events: events.map(hidden),
    leader,
    next: report,
    unread: [...unreadKinds].map(([its, why]) => `${its} (${why})`).sort(),
    nowMs: client.clock.now(),
  };
}

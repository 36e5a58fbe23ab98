// One run of a controller with no cluster: the real `ctx`, over given objects and a simulated server.
import { ownerIdentityOf } from "../runtime/controller/children/child-owner.js";
import {
  type Controller,
  type Definition,
  externalsName,
  holdsOurFinalizer,
} from "../runtime/controller/define/definition.js";
import type { EnsureOptions, External, ExternalDefinition } from "../runtime/controller/define/external.js";
import { describeThing, type Thing } from "../runtime/controller/records/things.js";
import { HOME } from "../runtime/controller/records/inventory.js";
import { dryRecords } from "../runtime/controller/records/resource-record.js";
import { runOnce } from "../runtime/controller/run-once.js";
import { declaredKinds } from "../runtime/controller/tracking/watched-kind.js";
import { findCause } from "../runtime/core/errors.js";
import { formatLine } from "../runtime/core/log-format.js";
import { loggerFrom } from "../runtime/core/logger.js";
import type { EventType } from "../runtime/events/recorder.js";
import type { Result } from "../runtime/queue/result.js";
import { type Kind, kindId, type ObjectInit } from "../runtime/resource/kind.js";
import { Secret } from "../runtime/resource/kinds.generated.js";
import type { StoredObject } from "../runtime/resource/metadata.js";
import type { ExecHandler } from "../tooling/control-plane/kubelet/exec-handler.js";
import { asChildOf, inventoryOf } from "../tooling/simulation/given-children.js";
import { GivenCrds } from "../tooling/simulation/given-crds.js";
import { GivenObjects } from "../tooling/simulation/given-objects.js";
import { overlayCluster } from "../tooling/simulation/overlay-cache.js";
import { type GivenCluster, givenRemotes, kubeconfigSecrets } from "../tooling/simulation/given-remotes.js";
import { offlineCluster } from "../tooling/simulation/offline-cluster.js";
import { type Asked, nothingAsked } from "../tooling/simulation/recorded-writes.js";
import { simulatedRemotes } from "../tooling/simulation/simulated-remotes.js";
import { simulatedInventories } from "../tooling/simulation/simulated-target.js";

/** Options of `reconcileOnce`. Objects may be as `new Kind(...)` makes them, and default to the resource's namespace. */
export interface ReconcileOnceOptions {
  /** What else is in the cluster. */
  readonly objects?: readonly ObjectInit[] | undefined;
  /** More objects, which an earlier run applied for the resource, by `apply` or by `applyAll`. */
  readonly children?: readonly ObjectInit[] | undefined;
  /** Files and folders, or CRDs as objects. Objects of their kinds get their defaults, and are refused if they are invalid. */
  readonly crds?: readonly (string | object)[] | undefined;
  /** `ctx.deps`. `setup` is not called. */
  readonly deps?: unknown;
  /** The outside things that the resource has made so far. The externals' functions are really called, with `deps`. */
  readonly made?: readonly MadeThing[] | undefined;
  /** `ctx.now()`, and the time of conditions, in milliseconds. Default: the present. */
  readonly now?: number | undefined;
  /** The kinds that the cluster lacks: optional ones, or any that `applyAll` is given. */
  readonly absent?: readonly Kind[] | undefined;
  /** The clusters that `ctx.cluster` leads to, by the name of the Secret. That Secret is made for you, unless `objects` has it. */
  readonly clusters?: Readonly<Record<string, GivenCluster>> | undefined;
  /** Answers `ctx.exec`. */
  readonly exec?: ExecHandler | undefined;
  /** Answers `ctx.logs`, by the pod's name. */
  readonly logs?: Readonly<Record<string, string>> | undefined;
  /** Answers `ctx.evict`. Default: true for every pod. */
  readonly evict?: ((pod: string) => boolean) | undefined;
}

/** An outside thing that an earlier run made. */
export interface MadeThing extends Pick<EnsureOptions, "as" | "disposable"> {
  readonly of: External;
  readonly key: string;
  readonly id?: string | undefined;
  /** Default: `mark`. */
  readonly mark?: string | undefined;
}

/** What one run did. */
export interface RunRecord<Status = unknown> extends Asked {
  /** The resource's status afterwards, with the ready condition. */
  readonly status: Status | undefined;
  readonly events: { readonly type: EventType; readonly reason: string; readonly message: string }[];
  /** What it asked for in each of the option `clusters`. */
  readonly clusters: Readonly<Record<string, Asked>>;
  /** Each create, update and delete of an outside thing, such as `create database orders`. */
  readonly outside: string[];
  /** What the run logged, one readable line each. */
  readonly logs: string[];
  /** Undefined if the run failed. */
  readonly result: Result | undefined;
  /** What the run threw. If it asked for something that cannot be worked out with no cluster, that comes first. */
  readonly error: unknown;
}

type StatusIn<T> = T extends { readonly status?: infer Status } ? NonNullable<Status> : unknown;

/** Runs a controller once on a resource, with no cluster, and records what it asked for. A resource that is being deleted is finalized. */
export async function reconcileOnce<T extends ObjectInit>(
  { definition }: Controller,
  resource: T,
  options: ReconcileOnceOptions = {},
): Promise<RunRecord<StatusIn<T>>> {
  const { now = Date.now() } = options;
  const namespace = resource.metadata?.namespace ?? "default";
  const events: RunRecord["events"] = [];
  const lines: string[] = [];
  const logger = loggerFrom((level, message, fields) =>
    lines.push(`${level} ${formatLine(message, { ...fields, reconcileID: undefined })}`),
  );
  const crds = await GivenCrds.read(options.crds, definition.kind, (message) => logger.warn(message));
  const objects = new GivenObjects(namespace, now);
  const completed = objects.completed(definition.kind, asResourceOf(definition, resource));
  const object = objects.put(definition.kind, await crds.existing(definition.kind, completed));
  const refusals: Error[] = [];
  const refuse = (what: string): Error => {
    const error = new Error(`reconcileOnce cannot work out ${what}. Test this in a sandbox.`);
    refusals.push(error);
    return error;
  };
  const setting = { definition, resource: object, namespace, now, logger, refuse };
  const owner = ownerIdentityOf(definition.name, object);
  const asked = nothingAsked();
  const home = await offlineCluster(setting, {
    objects,
    crds,
    others: [...kubeconfigSecrets(definition, options), ...(options.objects ?? [])],
    children: options.children ?? [],
    asChild: (child) => asChildOf(definition, object, child),
    declared: [definition.kind, ...declaredKinds(definition), ...(definition.remote ? [Secret] : [])],
    absent: absentKinds(definition, options),
    ownerMark: owner.mark,
    asked,
    pods: options,
  });
  const remotes = await givenRemotes(setting, options);
  const cluster = overlayCluster(home.client, home.overlay, definition.kind, home.objectsOf);
  const records = dryRecords();
  const things = options.made?.map(thingOf);
  if (things) await records.of(object.metadata).change(() => ({ externals: { id: "given", things } }));
  const atHome = inventoryOf(definition, owner, home.existing);
  const clusters = { ...(atHome && { [HOME]: atHome }), ...remotes.inventories };
  if (Object.keys(clusters).length > 0) {
    await records.of(object.metadata).change((entries) => ({ ...entries, inventory: { clusters } }));
  }
  const { ending, run } = await runOnce(
    definition,
    {
      cluster,
      inventories: simulatedInventories(definition, home, simulatedRemotes(remotes.source)),
      records,
      logger,
      events: { record: (_object, type, reason, message) => void events.push({ type, reason, message }) },
      deps: options.deps,
    },
    object,
  );

  const result = ending.is === "result" && refusals.length === 0 ? ending.result : undefined;
  const error =
    refusals[0] ?? (ending.is === "failure" ? withDepsHint(ending.error, definition, options.deps) : undefined);
  const { status } = (cluster.resources.peek(object.metadata) ?? {}) as { status?: StatusIn<T> };
  const outside = run.journal.outsideCalls.map((call) => `${call.verb} ${describeThing(call)}`);
  return { ...asked, clusters: remotes.asked, outside, status, events, logs: lines, result, error };
}

/** Code that reads the deps which it was not given fails with a message that names neither `deps` nor `setup`. */
function withDepsHint(error: unknown, { setup }: Definition, deps: unknown): unknown {
  const cause = findCause<TypeError>(error, "TypeError");
  if (!setup || deps !== undefined || !cause?.message.includes("undefined")) return error;
  const hint = "reconcileOnce does not call setup, so give it the option deps.";
  return new TypeError(`${cause.message.replace(/\.$/, "")}. ${hint}`, { cause: error });
}

function thingOf({ of, key, id, mark = "mark", as, disposable }: MadeThing): Thing {
  const defaults = of as ExternalDefinition;
  const keep = defaults.onDelete === "keep" || undefined;
  return {
    external: of.name,
    key,
    id,
    mark,
    as,
    stage: "seen",
    disposable: (disposable ?? defaults.disposable) || undefined,
    keep,
    chosen: disposable === undefined ? undefined : ["disposable"],
  };
}

/** A resource that is being deleted would have had the finalizer. */
function asResourceOf(definition: Definition, resource: ObjectInit): ObjectInit {
  const { kind, finalizer, name } = definition;
  if ((resource.kind ?? kind.kind) !== kind.kind) {
    throw new TypeError(`The controller "${name}" reconciles a ${kind.kind}, and was given a ${resource.kind}.`);
  }
  // A resource from a cluster names a record that is not here.
  const { [externalsName(definition)]: record, ...annotations } = resource.metadata?.annotations ?? {};
  const metadata = { ...resource.metadata, ...(record !== undefined && { annotations }) };
  const lacksFinalizer =
    metadata.deletionTimestamp && finalizer && !holdsOurFinalizer(definition, { metadata } as StoredObject);
  return lacksFinalizer
    ? { ...resource, metadata: { ...metadata, finalizers: [...(metadata.finalizers ?? []), finalizer] } }
    : { ...resource, metadata };
}

function absentKinds(definition: Definition, { absent = [] }: ReconcileOnceOptions): readonly Kind[] {
  const declared = [definition.kind, ...declaredKinds(definition)].map(kindId);
  const mayLack = (id: string): boolean =>
    definition.optional.has(id) || (definition.dynamicKinds !== undefined && !declared.includes(id));
  const required = absent.find((kind) => !mayLack(kindId(kind)));
  if (required) {
    throw new TypeError(`${required.kind} cannot be absent: the controller does not declare it as optional.`);
  }
  return absent;
}

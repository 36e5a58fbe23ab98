// One run of a controller with no cluster: the real `ctx`, over given objects and a simulated server.
import { ownerIdentityOf } from "../runtime/controller/children/child-owner.js";
import { APPLIED_HASH } from "../runtime/controller/children/desired-child.js";
import {
  type Controller,
  type Definition,
  externalsName,
  holdsOurFinalizer,
} from "../runtime/controller/define/definition.js";
import type { EnsureOptions, External, ExternalDefinition } from "../runtime/controller/define/external.js";
import { describeThing, type Thing } from "../runtime/controller/records/things.js";
import { dryRecords } from "../runtime/controller/records/resource-record.js";
import { runOnce } from "../runtime/controller/run-once.js";
import { declaredKinds } from "../runtime/controller/tracking/watched-kind.js";
import { systemClock } from "../runtime/core/clock.js";
import { valueAt } from "../runtime/core/json.js";
import { formatLine } from "../runtime/core/log-format.js";
import { loggerFrom } from "../runtime/core/logger.js";
import type { EventType } from "../runtime/events/recorder.js";
import type { Result } from "../runtime/queue/result.js";
import { type Kind, kindId, type ObjectInit, sameKind } from "../runtime/resource/kind.js";
import { CustomResourceDefinition } from "../runtime/resource/kinds.generated.js";
import type { StoredObject } from "../runtime/resource/metadata.js";
import { connectTo } from "../tooling/control-plane/endpoint.js";
import type { ExecHandler } from "../tooling/control-plane/kubelet/exec-handler.js";
import { asChildOf, inventoryOf } from "../tooling/simulation/given-children.js";
import { GivenCrds } from "../tooling/simulation/given-crds.js";
import { GivenKinds } from "../tooling/simulation/given-kinds.js";
import { GivenObjects } from "../tooling/simulation/given-objects.js";
import { ObjectOverlay } from "../tooling/simulation/object-overlay.js";
import { type Given, offlineServer } from "../tooling/simulation/offline-server.js";
import { type BaseObjects, overlayCluster } from "../tooling/simulation/overlay-cache.js";
import { type Asked, recordWrite } from "../tooling/simulation/recorded-writes.js";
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

const NO_HANDLER: ExecHandler = () => {
  throw new Error("Nothing answers exec. Give reconcileOnce the option exec.");
};
const ESTABLISHED = { conditions: [{ type: "Established", status: "True" }] };
const NOWHERE = { server: "https://cluster.invalid", tls: {}, token: "" };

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
  const put = async (kind: Kind, given: ObjectInit): Promise<StoredObject> =>
    objects.put(kind, await crds.existing(kind, objects.completed(kind, given)));
  const object = await put(definition.kind, asResourceOf(definition, resource));
  const refusals: Error[] = [];
  const refuse = (what: string): Error => {
    const error = new Error(`reconcileOnce cannot work out ${what}. Test this in a sandbox.`);
    refusals.push(error);
    return error;
  };
  const kinds = new GivenKinds(
    [definition.kind, ...declaredKinds(definition)],
    crds,
    absentKinds(definition, options),
    refuse,
  );
  const { objects: others = [], children = [] } = options;
  for (const crd of [...others, ...children].filter(isCrd)) crds.install(crd);
  const existing: StoredObject[] = [];
  for (const [index, given] of [...others, ...children].map(asExisting).entries()) {
    const kind = kindOf(given, kinds.all);
    if (kinds.isAbsent(kind)) continue;
    const named = { ...given, metadata: { name: object.metadata.name, ...given.metadata } };
    const isChild = index >= others.length;
    existing.push(await put(kind, isChild ? asChildOf(definition, object, objects.completed(kind, named)) : given));
  }

  const asked: Asked = { applied: [], created: [], updated: [], deleted: [], evicted: [], execs: [] };
  const ownerMark = ownerIdentityOf(definition.name, object).mark;
  const fieldManager = `kubewright-${definition.name}`;
  const server = offlineServer({ objects, crds, resource: object, ownerMark, fieldManager, ...podsOf(options, asked) });
  const overlay = new ObjectOverlay(server, {
    onRefused: refuse,
    onWrite(call, written) {
      recordWrite(asked, object, call, written);
      if (isCrd(written) && call.verb !== "delete") crds.install(written);
    },
  });
  const client = connectTo({ ...NOWHERE, namespace }, { logger, clock: { ...systemClock, now: () => now } }).derive(
    { fieldManager, backend: overlay },
    // Only a watch and discovery go past the backend.
    {
      send: ({ path }) =>
        Promise.reject(refuse(path.includes("watch=") ? "a watch" : "which kinds the cluster serves")),
    },
  );
  const objectsOf = (kind: Kind): BaseObjects => objects.baseOf(kind, !kinds.isAbsent(kind));
  const cluster = overlayCluster(client, overlay, definition.kind, objectsOf);
  const records = dryRecords();
  const things = options.made?.map(thingOf);
  if (things) await records.of(object.metadata).change(() => ({ externals: { id: "given", things } }));
  const inventory = inventoryOf(definition, object, existing);
  if (inventory) await records.of(object.metadata).change((entries) => ({ ...entries, inventory }));
  const { ending, run } = await runOnce(
    definition,
    {
      cluster,
      inventories: simulatedInventories(definition, { overlay, kinds, objectsOf }),
      records,
      logger,
      events: { record: (_object, type, reason, message) => void events.push({ type, reason, message }) },
      deps: options.deps,
    },
    object,
  );

  const result = ending.is === "result" && refusals.length === 0 ? ending.result : undefined;
  const error = refusals[0] ?? (ending.is === "failure" ? ending.error : undefined);
  const { status } = (cluster.resources.peek(object.metadata) ?? {}) as { status?: StatusIn<T> };
  const outside = run.journal.outsideCalls.map((call) => `${call.verb} ${describeThing(call)}`);
  return { ...asked, outside, status, events, logs: lines, result, error };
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

/** The answers of pods, which also note what they were asked. */
function podsOf(options: ReconcileOnceOptions, asked: Asked): Pick<Given, "exec" | "logs" | "evict"> {
  const { exec = NO_HANDLER, logs = {}, evict = () => true } = options;
  return {
    logs,
    exec(call) {
      asked.execs.push(call);
      return exec(call);
    },
    evict(pod) {
      const isAllowed = evict(pod);
      if (isAllowed) asked.evicted.push(pod);
      return isAllowed;
    },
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

function isCrd({ apiVersion = "", kind = "" }: ObjectInit): boolean {
  return sameKind({ apiVersion, kind }, CustomResourceDefinition);
}

/** Without its hash no child looks applied already, so every apply is recorded. A CRD with no status is established. */
function asExisting(given: ObjectInit): ObjectInit {
  const object = isCrd(given) && !valueAt(given, ["status"]) ? { ...given, status: ESTABLISHED } : given;
  const { [APPLIED_HASH]: hash, ...annotations } = object.metadata?.annotations ?? {};
  return hash === undefined ? object : { ...object, metadata: { ...object.metadata, annotations } };
}

function kindOf({ apiVersion, kind, metadata }: ObjectInit, kinds: readonly Kind[]): Kind {
  const found = kinds.find((known) => known.apiVersion === apiVersion && known.kind === kind);
  if (found) return found;
  const what = `The object ${metadata?.name} is a ${apiVersion} ${kind}, which the controller has not declared`;
  throw new TypeError(
    `${what}. Make each object with its class, as in new ConfigMap({ ... }), or add its CRD to crds.`,
  );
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

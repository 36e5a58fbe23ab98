// What a controller has made of a spec, without what may rightly depend on the specs before it.
import { APPLIED_BY } from "../../runtime/controller/children/child-owner.js";
import { entriesOf } from "../../runtime/controller/children/field-sets.js";
import { everyonesFields, ownedPart } from "../../runtime/controller/children/owned-fields.js";
import { RECORD, thingsIn } from "../../runtime/controller/records/format.js";
import { describeThing } from "../../runtime/controller/records/things.js";
import { keepsRecords } from "../../runtime/controller/records/resource-record.js";
import type { JsonObject } from "../../runtime/core/json.js";
import { ConfigMap } from "../../runtime/resource/kinds.generated.js";
import { controllerOf, type StoredObject } from "../../runtime/resource/metadata.js";
import type { ApplyLog } from "../convergence/apply-log.js";
import { brief, neutralText, nameInSnapshot, type Snapshot, takeSnapshot } from "../convergence/snapshot.js";
import type { Sandbox } from "../sandbox.js";
import type { SpecCheckOptions } from "./options.js";

const MAX_DIFFERENCES = 12;
/** `prune` spares these, since each takes data with it. */
const PRECIOUS = ["PersistentVolumeClaim", "Namespace", "CustomResourceDefinition"];
const OUR_MARK = /^metadata\.(annotations|labels)\["kubewright\.dev\//;
const OUTSIDE = "outside the cluster";

export interface EndState {
  readonly objects: Snapshot;
  /** The names of those that may stay though no run asks for them any more. */
  readonly mayLinger: ReadonlySet<string>;
}

/** The server fills in defaults when an object is made, and some of those never follow a later change. */
function writtenByControllers(object: StoredObject): JsonObject {
  const ours = entriesOf(object.metadata).filter(({ manager = "" }) => manager.startsWith("kubewright-"));
  const chosen = ours.flatMap(({ fieldsV1 }) => fieldsV1 ?? []);
  return (ownedPart(object, { ...everyonesFields(object.metadata), chosen }) ?? {}) as JsonObject;
}

async function disposableThings({ client, recordsNamespace: namespace }: Sandbox): Promise<JsonObject> {
  const { items } = await client.list(ConfigMap, { namespace, labelSelector: RECORD });
  const things = items.flatMap((record) => thingsIn(record)?.things ?? []).filter(({ disposable }) => disposable);
  return Object.fromEntries(things.map((thing) => [describeThing(thing), "there"]));
}

export async function endStateOf(sandbox: Sandbox, applies: ApplyLog, options: SpecCheckOptions): Promise<EndState> {
  const [parts, mayLinger] = [new Map<string, StoredObject>(), new Set<string>()];
  for (const [path, object] of await sandbox.objects()) {
    const { apiVersion, kind, metadata } = object;
    const written = writtenByControllers(object);
    const part = applies.askedOf(path, object)?.once.without(written) ?? written;
    const { name, namespace } = metadata;
    const named = { ...(part.metadata as object), name, ...(namespace && { namespace }) };
    parts.set(path, { ...part, apiVersion, kind, metadata: named } as StoredObject);
    const isChild = metadata.annotations?.[APPLIED_BY] !== undefined || controllerOf(object) !== undefined;
    if (!isChild || PRECIOUS.includes(kind) || applies.wasKept(object)) {
      mayLinger.add(nameInSnapshot(sandbox, path, object));
    }
  }
  const things = options.controllers.some(({ definition }) => keepsRecords(definition))
    ? await disposableThings(sandbox)
    : {};
  const outside = { kind: "What is", metadata: { name: OUTSIDE }, things, observed: await options.observe?.(sandbox) };
  parts.set(OUTSIDE, JSON.parse(neutralText(sandbox, JSON.stringify(outside))) as StoredObject);
  return { objects: takeSnapshot(sandbox, parts), mayLinger };
}

/** How `actual` differs from what all of the `fresh` states agree on. What they do not, such as a random name, is left out. */
export function differences(
  actual: EndState,
  fresh: readonly [EndState, ...EndState[]],
  ignore: readonly string[] = [],
): string[] {
  const [{ objects: first }] = fresh;
  const isStable = (name: string): boolean => fresh.every(({ objects }) => objects.has(name));
  const found: string[] = [];
  for (const [name, { fields }] of [...first].filter(([it]) => isStable(it))) {
    const got = actual.objects.get(name)?.fields;
    if (!got) found.push(`${name} is missing`);
    for (const field of got ? new Set([...fields.keys(), ...got.keys()]) : []) {
      const wanted = fields.get(field);
      const isAgreed = fresh.every(({ objects }) => objects.get(name)?.fields.get(field) === wanted);
      if (
        !isAgreed ||
        wanted === got?.get(field) ||
        OUR_MARK.test(field) ||
        ignore.some((it) => field.startsWith(it))
      ) {
        continue;
      }
      found.push(`${name}: ${field} is ${brief(got?.get(field))}, but ${brief(wanted)} in a fresh resource`);
    }
  }
  const othersIn = ({ objects, mayLinger }: EndState, kind: string): string[] =>
    [...objects].flatMap(([name, entry]) =>
      entry.kind === kind && !isStable(name) && !mayLinger.has(name) ? name : [],
    );
  for (const kind of new Set([...first.values(), ...actual.objects.values()].map((entry) => entry.kind))) {
    const [wanted, got] = [othersIn(fresh[0], kind).length, othersIn(actual, kind)];
    if (got.length > wanted) {
      found.push(`${got.join(", ")} is left over: a fresh resource has ${wanted || "none"} like it`);
    }
    if (got.length < wanted) found.push(`a ${kind} with a random name is missing`);
  }
  return found.length > MAX_DIFFERENCES
    ? [...found.slice(0, MAX_DIFFERENCES), `and ${found.length - MAX_DIFFERENCES} more`]
    : found;
}

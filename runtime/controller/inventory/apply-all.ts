// `applyAll`: finds each object's kind, and applies them in stages.
// Promise: nothing is written for a list that is not valid, and no worker is held while a CRD or a kind is awaited.
import { getOrCreate } from "../../core/collections.js";
import { valueAt } from "../../core/json.js";
import { groupOf, type Kind, kindId, sameKind } from "../../resource/kind.js";
import { Job } from "../../resource/kinds.generated.js";
import { describe, type ObjectRef, type StoredObject } from "../../resource/metadata.js";
import { objectReadiness } from "../../workloads/object-readiness.js";
import { childKeyOf } from "../children/child-owner.js";
import type { ApplyAllOptions } from "../define/dynamic-kinds.js";
import { Waiting } from "../define/early-exits.js";
import type { ClusterChildren, Placement } from "./cluster-children.js";
import type { Watch } from "./contract.js";
import { describeManifest, type Manifest, refuseObjects } from "./manifests.js";
import { errorFor, type Failure, sideBySide } from "./side-by-side.js";
import { CRD, groupKindOf, inStages, NAMESPACE } from "./stages.js";

const NEEDED_VERBS = ["get", "list", "watch", "patch", "delete"];

interface Item extends Manifest {
  readonly ref: ObjectRef;
  readonly key: string;
}

export interface Applied {
  readonly kind: Kind;
  readonly object: StoredObject;
}

export class ApplyAll {
  readonly #children: ClusterChildren;
  readonly #account: string | undefined;
  readonly #options: ApplyAllOptions;
  /** By `kindId`. It holds only those that are served. */
  readonly #kinds = new Map<string, Kind>();
  readonly #opened = new Map<Item, Watch>();
  readonly #applied = new Map<Item, Applied>();

  constructor(children: ClusterChildren, account: string | undefined, options: ApplyAllOptions) {
    this.#children = children;
    this.#account = account;
    this.#options = options;
  }

  async run(manifests: readonly Manifest[]): Promise<Applied[]> {
    await this.#findKinds(manifests);
    const items = this.#itemsOf(manifests);
    await this.#prepare(items.filter(({ object }) => this.#kinds.has(kindId(object))));
    const absent: Item[] = [];
    for (const stage of inStages(items, ({ key }) => key)) {
      if (this.#applied.size > 0) await this.#findKinds(stage);
      // The pods of a later stage may be what installs a missing CRD.
      const isServed = ({ object }: Item): boolean => this.#kinds.has(kindId(object));
      absent.push(...stage.filter((item) => !isServed(item)));
      throwIfAny(await sideBySide(stage.filter(isServed), (item) => this.#apply(item)));
      this.#assertUsable(stage);
    }
    for (const { object } of absent) this.#children.target.awaitKind(object.apiVersion, object.kind);
    if (absent[0]) {
      const why = `the server does not serve ${kindId(absent[0].object)}. Install its CRD`;
      throw new Waiting("KindMissing", `${describeManifest(absent[0])} waits: ${why}`);
    }
    return items.flatMap((item) => this.#applied.get(item) ?? []);
  }

  async #findKinds(manifests: readonly Manifest[]): Promise<void> {
    const unknown = new Map(
      manifests.map((it) => [kindId(it.object), it] as const).filter(([id]) => !this.#kinds.has(id)),
    );
    const find = async ([id, manifest]: [string, Manifest]): Promise<void> => {
      const kind = await this.#children.target.findKind(manifest.object.apiVersion, manifest.object.kind);
      const { verbs = NEEDED_VERBS } = (kind ?? {}) as { verbs?: string[] };
      const lacking = NEEDED_VERBS.find((verb) => !verbs.includes(verb));
      if (lacking) refuseObjects(`${describeManifest(manifest)} is of a kind that has no verb ${lacking}`);
      if (kind) this.#kinds.set(id, kind);
    };
    throwIfAny(await sideBySide([...unknown], find));
  }

  #itemsOf(manifests: readonly Manifest[]): Item[] {
    const children = this.#children;
    const scopes = scopesOfCrds(manifests);
    const firsts = new Map<string, Item>();
    const items = manifests.map((manifest) => {
      const { object } = manifest;
      const scope = this.#kinds.get(kindId(object))?.scope ?? scopes.get(`${groupOf(object)}/${object.kind}`);
      const resource = children.run.object;
      const namespace = scope === "Cluster" ? undefined : object.metadata.namespace || resource.metadata.namespace;
      if (scope === "Namespaced" && !namespace) {
        refuseObjects(`${describeManifest(manifest)} needs a namespace, as a ${resource.kind} has none of its own`);
      }
      const ref = { name: object.metadata.name, namespace };
      const item = { ...manifest, ref, key: childKeyOf(object, ref) };
      const first = getOrCreate(firsts, item.key, () => item);
      if (first !== item) refuseObjects(`${first.place} and ${item.place} are both ${describe(object, ref)}`);
      if (children.hasApplied(item.key)) refuseObjects(`this run has applied ${describeManifest(item)} already`);
      return item;
    });
    for (const { object, ref } of items) children.want(object, ref, "applied");
    return items;
  }

  #placementOf({ object, ref }: Item): Placement {
    const kind = this.#kinds.get(kindId(object)) as Kind;
    // It may not have been served when the list was read.
    const namespace = kind.scope === "Cluster" ? undefined : ref.namespace;
    this.#children.want(kind, { name: ref.name, namespace }, "kept");
    return { kind, ref: { name: ref.name, namespace }, account: this.#account };
  }

  /** Lists all that it can in one write. What fails here is tried again in its turn, as an earlier stage may mend it. */
  async #prepare(items: readonly Item[]): Promise<void> {
    const children = this.#children;
    await sideBySide(items, async (item) => this.#opened.set(item, await children.open(this.#placementOf(item))));
    await Promise.all([...this.#opened.keys()].map((item) => children.list(this.#placementOf(item))));
  }

  async #apply(item: Item): Promise<void> {
    const placement = this.#placementOf(item);
    const { kind } = placement;
    const { adopt, recreate } = this.#options;
    const watch = this.#opened.get(item) ?? (await this.#children.open(placement));
    const options = { adopt, recreate: recreate === true && sameKind(kind, Job) };
    this.#applied.set(item, { kind, object: await this.#children.apply(placement, watch, item.object, options) });
  }

  /** The run is subscribed to each of them, so it runs again when they can be used. */
  #assertUsable(stage: readonly Item[]): void {
    for (const item of stage.filter(({ key }) => [CRD, NAMESPACE].includes(groupKindOf(key)))) {
      const applied = this.#applied.get(item);
      const readiness = applied && objectReadiness(applied.object, applied.kind);
      if (!readiness || readiness.state === "complete") continue;
      throw new Waiting(
        "StageNotReady",
        `the other objects wait for ${describe(item.object, item.ref)}: ${readiness.message}`,
      );
    }
  }
}

function throwIfAny(failures: readonly Failure<unknown>[]): void {
  if (failures.length > 0) throw errorFor(failures);
}

/** By `<group>/<kind>`. */
function scopesOfCrds(manifests: readonly Manifest[]): Map<string, unknown> {
  const crds = manifests.filter(({ object }) => `${groupOf(object)}/${object.kind}` === CRD);
  const at = ({ object }: Manifest, ...path: string[]): unknown => valueAt(object, ["spec", ...path]);
  return new Map(
    crds.map((crd) => [`${String(at(crd, "group"))}/${String(at(crd, "names", "kind"))}`, at(crd, "scope")]),
  );
}

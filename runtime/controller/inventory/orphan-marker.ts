// Promise: `kubectl delete --cascade=orphan` spares the children that have no owner reference too, and a lost record is
// never taken for a resource that has none of them.
// Race: the garbage collector removes the finalizer `orphan` at once, so the operator may never see it. It also takes the
// owner reference off every dependent, and that lasts. So such a resource has one empty dependent, which tells.
// A foreground delete, the delete of its namespace or a person would remove that dependent, so a finalizer holds it.
import type { Client } from "../../client/client.js";
import { ControllerRevision } from "../../resource/kinds.generated.js";
import type { ObjectRef, StoredObject } from "../../resource/metadata.js";
import type { Subject } from "../records/format.js";
import { MARKER, markerLabel, markerRef, releaseMarker } from "../records/marker.js";

const MARKER_OF = "kubewright.dev/marker-of";

/** `released`: it is owned, and has no finalizer. `anothers`: it is that of an earlier resource of this name. */
export type MarkerState = "absent" | "anothers" | "owned" | "released" | "orphaned";

type Marked = Pick<StoredObject, "apiVersion" | "kind"> & { readonly metadata: Subject };

export function isMissing(state: MarkerState | undefined): boolean {
  return state === "absent" || state === "anothers";
}

export class OrphanMarker {
  readonly #client: Client;
  readonly #resource: Marked;
  readonly #ref: ObjectRef;
  readonly #label: string;

  constructor(client: Client, controller: string, resource: Marked, recordsNamespace: string) {
    const owner = { name: controller, kind: resource };
    this.#client = client;
    this.#resource = resource;
    this.#ref = markerRef(owner, resource.metadata, recordsNamespace);
    this.#label = markerLabel(owner);
  }

  async read(): Promise<MarkerState> {
    const marker = await this.#client.get(ControllerRevision, this.#ref);
    const { uid } = this.#resource.metadata;
    if (!marker) return "absent";
    if (marker.metadata.annotations?.[MARKER_OF] !== uid) return "anothers";
    if (!marker.metadata.ownerReferences?.some((owner) => owner.uid === uid)) return "orphaned";
    return marker.metadata.finalizers?.includes(MARKER) ? "owned" : "released";
  }

  /** It takes the place of an earlier resource's. */
  async write(): Promise<void> {
    const { apiVersion, kind, metadata } = this.#resource;
    const { name, uid } = metadata;
    const marks = { annotations: { [MARKER_OF]: uid }, ownerReferences: [{ apiVersion, kind, name, uid }] };
    await this.#client.apply(
      ControllerRevision,
      {
        metadata: { ...this.#ref, ...marks, labels: { [MARKER]: this.#label }, finalizers: [MARKER] },
        revision: 1,
        data: {},
      },
      { force: true },
    );
  }

  release(): Promise<void> {
    return releaseMarker(this.#client, this.#ref);
  }

  async delete(): Promise<void> {
    await this.release();
    await this.#client.delete(ControllerRevision, this.#ref);
  }
}

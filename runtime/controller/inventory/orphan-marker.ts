// Promise: `kubectl delete --cascade=orphan` spares the children that have no owner reference too, and a lost record is
// never taken for a resource that has none of them.
// Race: the garbage collector removes the finalizer `orphan` at once, so the operator may never see it. It also takes the
// owner reference off every dependent, and that lasts. So such a resource has one empty dependent, which tells.
import type { Client } from "../../client/client.js";
import { digest } from "../../core/json.js";
import { ControllerRevision } from "../../resource/kinds.generated.js";
import type { ObjectRef, StoredObject } from "../../resource/metadata.js";

export const MARKER_PREFIX = "kubewright-marker-";
const MARKER_OF = "kubewright.dev/marker-of";

export type MarkerState = "absent" | "owned" | "orphaned";

export class OrphanMarker {
  readonly #client: Client;
  readonly #resource: StoredObject;
  readonly #ref: ObjectRef;

  /** That of a cluster-scoped resource lies in `recordsNamespace`. */
  constructor(client: Client, controller: string, resource: StoredObject, recordsNamespace: string) {
    const { name, namespace = recordsNamespace } = resource.metadata;
    this.#client = client;
    this.#resource = resource;
    this.#ref = { name: `${MARKER_PREFIX}${digest([controller, resource.kind, name], 24)}`, namespace };
  }

  async read(): Promise<MarkerState> {
    const marker = await this.#client.get(ControllerRevision, this.#ref);
    const { uid } = this.#resource.metadata;
    if (marker?.metadata.annotations?.[MARKER_OF] !== uid) return "absent";
    return marker.metadata.ownerReferences?.some((owner) => owner.uid === uid) ? "owned" : "orphaned";
  }

  /** It takes the place of an earlier resource's. */
  async write(): Promise<void> {
    const { apiVersion, kind, metadata } = this.#resource;
    const { name, uid } = metadata;
    const marks = { annotations: { [MARKER_OF]: uid }, ownerReferences: [{ apiVersion, kind, name, uid }] };
    await this.#client.apply(
      ControllerRevision,
      { metadata: { ...this.#ref, ...marks }, revision: 1, data: {} },
      { force: true },
    );
  }

  async delete(): Promise<void> {
    await this.#client.delete(ControllerRevision, this.#ref);
  }
}

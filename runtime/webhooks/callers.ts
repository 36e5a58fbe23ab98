// The API server does not authenticate itself to a webhook, but a pod can be told from it by its address.
import type { Client } from "../client/client.js";
import { valueAt } from "../core/json.js";

/** An address passes from one pod to another, so an answer is not kept for long. */
const REMEMBER_MS = 5000;
/** A pod on its node's network has the node's address, and one in kube-system may be the API server's tunnel. */
const ORDINARY_PODS =
  "spec.hostNetwork=false,metadata.namespace!=kube-system,status.phase!=Succeeded,status.phase!=Failed";

export class Callers {
  readonly #client: Client;
  readonly #answers = new Map<string, { readonly isPod: Promise<boolean>; readonly atMs: number }>();

  constructor(client: Client) {
    this.#client = client;
  }

  /** It rejects if the server cannot say. */
  isPod(address: string): Promise<boolean> {
    const nowMs = this.#client.clock.elapsedMs();
    for (const [key, { atMs }] of this.#answers) {
      if (nowMs - atMs < REMEMBER_MS) break;
      this.#answers.delete(key);
    }
    const known = this.#answers.get(address);
    if (known) return known.isPod;
    const isPod = this.#lookUp(address);
    this.#answers.set(address, { isPod, atMs: nowMs });
    isPod.catch(() => this.#answers.delete(address));
    return isPod;
  }

  async #lookUp(address: string): Promise<boolean> {
    const fieldSelector = `status.podIP=${address.replace(/^::ffff:(?=\d+\.)/, "")},${ORDINARY_PODS}`;
    const list = await this.#client.request({
      path: "/api/v1/pods",
      // The server answers this from its cache, and does not scan etcd.
      query: { fieldSelector, resourceVersion: "0" },
      headers: { accept: "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io" },
    });
    return valueAt(list, ["items", 0]) !== undefined;
  }
}

// What a sandbox and its controllers have written, in either cluster, and the removal of it.
// An object is known by its path, which starts with `REMOTE` if it lies in the second cluster.
import type { Client } from "../runtime/client/client.js";
import { asksToAbandon } from "../runtime/controller/records/annotations.js";
import type { StoredObject } from "../runtime/resource/metadata.js";
import { REMOTE } from "./fault-injector.js";
import { readAll } from "./settling.js";

export const SANDBOX_LABEL = "kubewright.dev/sandbox";

/** One of something for each cluster. A sandbox has no second cluster until a test asks for it. */
export interface PerCluster<T> {
  readonly home: T;
  readonly second: T | undefined;
}

/** The one for the cluster of this path, and the path within that cluster. */
export function placeOf<T>(path: string, { home, second }: PerCluster<T>): [T, string] {
  return second && path.startsWith(REMOTE) ? [second, path.slice(REMOTE.length)] : [home, path];
}

export class WrittenObjects {
  readonly #namespace: string;
  readonly #versions = new Map<string, string | undefined>();
  readonly #statusWritten = new Set<string>();
  readonly #sparing = new Map<string, StoredObject>();
  readonly #uids = new Set<string>();
  /** They are no part of the state that tests compare, but have a finalizer. */
  readonly #markers = new Set<string>();

  /** `namespace` is the sandbox's. */
  constructor(namespace: string) {
    this.#namespace = namespace;
  }

  /** The latest version that a write gave to each object. */
  get versions(): ReadonlyMap<string, string | undefined> {
    return this.#versions;
  }

  /** The objects whose status a controller has written. */
  get statusWritten(): ReadonlySet<string> {
    return this.#statusWritten;
  }

  /** The objects that have been asked to go without their children. */
  get sparing(): ReadonlyMap<string, StoredObject> {
    return this.#sparing;
  }

  get uids(): ReadonlySet<string> {
    return this.#uids;
  }

  wrote(path: string, answer: Partial<StoredObject>): void {
    const { metadata } = answer;
    const object = answer as StoredObject;
    if (metadata && (metadata.finalizers?.includes("orphan") || asksToAbandon(object))) this.#sparing.set(path, object);
    this.#versions.set(path, metadata?.resourceVersion);
    if (metadata?.uid) this.#uids.add(metadata.uid);
  }

  wroteStatus(path: string): void {
    this.#statusWritten.add(path);
  }

  wroteMarker(path: string): void {
    this.#markers.add(path);
  }

  hasNamespace(namespace: string | undefined): boolean {
    return (
      namespace !== undefined &&
      (namespace.includes(this.#namespace) ||
        ["", REMOTE].some((place) => this.#versions.has(`${place}/api/v1/namespaces/${namespace}`)))
    );
  }

  /** Whether it is this sandbox's, and no other test's. */
  owns({ metadata }: Pick<StoredObject, "metadata">): boolean {
    return (
      this.hasNamespace(metadata.namespace) ||
      metadata.labels?.[SANDBOX_LABEL] === this.#namespace ||
      metadata.name.includes(this.#namespace)
    );
  }

  /** Those that still exist. */
  async read({ home, second }: PerCluster<Client>): Promise<Map<string, StoredObject>> {
    const paths = [...this.#versions.keys()];
    const pathsHere = paths.filter((path) => !path.startsWith(REMOTE));
    const pathsThere = paths.flatMap((path) => (path.startsWith(REMOTE) ? path.slice(REMOTE.length) : []));
    const [here, there = []] = await Promise.all([readAll(home, pathsHere), second && readAll(second, pathsThere)]);
    return new Map([...here, ...[...there].map(([path, object]) => [REMOTE + path, object] as const)]);
  }

  /** Deletes what no namespace takes with it. Finalizers are cleared, as their controller has stopped. */
  async remove(admins: PerCluster<Client>): Promise<void> {
    const send = (key: string, method: "PATCH" | "DELETE", type: string, body: object): Promise<unknown> => {
      const [admin, path] = placeOf(key, admins);
      const request = { method, path, headers: { "content-type": type }, body: JSON.stringify(body) };
      return admin.fetch(request).catch(() => undefined);
    };
    const release = (key: string): Promise<unknown> =>
      send(key, "PATCH", "application/merge-patch+json", { metadata: { finalizers: null } });
    for (const key of this.#markers) await release(key);
    for (const [key, { metadata }] of await this.read(admins)) {
      const isOursAlone = metadata.namespace === undefined && this.owns({ metadata });
      if (metadata.finalizers && (isOursAlone || this.hasNamespace(metadata.namespace))) await release(key);
      if (isOursAlone) await send(key, "DELETE", "application/json", {});
    }
  }
}

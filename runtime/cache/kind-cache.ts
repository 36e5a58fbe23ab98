// One kind across the watched namespaces. It hands each call to the watch that covers the namespace.
import type { Client, Write } from "../client/client.js";
import { TerminalError } from "../core/errors.js";
import type { EventHandler } from "../informer/options.js";
import type { ObjectRef, StoredObject } from "../resource/metadata.js";
import type { Cache, CacheSpec } from "./cluster.js";
import { NamespaceCache } from "./namespace-cache.js";

export class KindCache implements Cache {
  readonly spec: CacheSpec;
  /** One for each watched namespace, or one for all. */
  readonly watches: readonly NamespaceCache[];
  readonly #byNamespace: ReadonlyMap<string | undefined, NamespaceCache>;

  /** With no namespaces, it watches all. */
  constructor(client: Client, spec: CacheSpec, namespaces: readonly string[]) {
    const scopes = spec.kind.scope === "Namespaced" && namespaces.length > 0 ? [...new Set(namespaces)] : [undefined];
    this.spec = spec;
    this.watches = scopes.map((namespace) => new NamespaceCache(client, spec, namespace || undefined));
    this.#byNamespace = new Map(this.watches.map((watch) => [watch.namespace, watch]));
  }

  /** Hears of every change, in all watched namespaces. Returns the function that stops listening. */
  on(handler: EventHandler<StoredObject>): () => void {
    const removals = this.watches.map((watch) => watch.on(handler));
    return () => {
      for (const remove of removals) remove();
    };
  }

  /** Resolves once the cache is no older than this call. */
  async catchUp(): Promise<void> {
    await Promise.all(this.watches.map((watch) => watch.catchUp()));
  }

  covers(namespace: string | undefined): boolean {
    return this.#find(namespace) !== undefined;
  }

  assertCovers(namespace: string | undefined): void {
    this.#watchOf(namespace);
  }

  peek(ref: ObjectRef): StoredObject | undefined {
    return this.#watchOf(ref.namespace).peek(ref);
  }

  list(namespace: string | undefined): StoredObject[] {
    if (namespace === undefined) return this.watches.flatMap((watch) => watch.list());
    return this.#watchOf(namespace).byIndex("namespace", namespace);
  }

  controlledBy(uid: string): StoredObject[] {
    return this.watches.flatMap((watch) => watch.byIndex("controller", uid));
  }

  wasRestored(namespace: string | undefined): boolean {
    return this.#watchOf(namespace).wasRestored;
  }

  noteWrite(write: Write): void {
    this.#find(write.ref.namespace)?.noteWrite(write);
  }

  noteLive(object: StoredObject): void {
    this.#watchOf(object.metadata.namespace).noteLive(object);
  }

  #find(namespace: string | undefined): NamespaceCache | undefined {
    return this.#byNamespace.get(undefined) ?? this.#byNamespace.get(namespace);
  }

  #watchOf(namespace: string | undefined): NamespaceCache {
    const watch = this.#find(namespace);
    if (watch) return watch;
    const watched = [...this.#byNamespace.keys()].join(", ");
    throw new TerminalError(
      `Cannot use a ${this.spec.kind.kind} in namespace ${namespace}: this operator watches only ${watched}.`,
    );
  }
}

// One controller's records: a ConfigMap for each resource that needs one, in the operator's own namespace.
// Promise: a change is stored before it resolves, and is made on the version that the server has.
// Race: another leader or shard may have written a record since it was read. Each write is guarded, and starts again.
import type { Client } from "../../client/client.js";
import { listAllPages } from "../../client/list-watch.js";
import { findApiError, messageOf } from "../../core/errors.js";
import { jsonEqual } from "../../core/json.js";
import { isAlreadyExists, isConflict, isForbidden, isNotFound } from "../../core/predicates.js";
import type { Stored } from "../../resource/kind.js";
import { ConfigMap } from "../../resource/kinds.generated.js";
import { keyOf, type ObjectRef, refOf } from "../../resource/metadata.js";
import type { Definition } from "../define/definition.js";
import { Superseded } from "../define/early-exits.js";
import {
  decodeRecord,
  encodeRecord,
  type Entries,
  entriesFor,
  RECORD,
  recordName,
  recordSelector,
  type StoredRecord,
  type Subject,
} from "./format.js";
import { type Records, RecordsUnavailable, type ResourceRecord } from "./resource-record.js";

const MAX_ATTEMPTS = 6;
/** What a webhook and an admission policy answer by default. */
const DENIAL_CODES = [400, 422];

export class RecordStore implements Records {
  readonly #definition: Definition;
  readonly #client: Client;
  readonly #namespace: string;
  // All three by the resource's key.
  readonly #known = new Map<string, StoredRecord>();
  /** Those of which the server may know more than `#known`. */
  readonly #outdated = new Set<string>();
  /** The last request for each record that has one on its way. The next waits for it. */
  readonly #busy = new Map<string, Promise<unknown>>();

  /** `client` carries the controller's field manager and fence. */
  constructor(definition: Definition, client: Client, namespace: string) {
    this.#definition = definition;
    this.#client = client;
    this.#namespace = namespace;
  }

  /** Lists the records of the resources that `isServed` accepts, and gives their keys. */
  async load(isServed: (resource: Subject) => boolean, signal?: AbortSignal): Promise<string[]> {
    // Other replicas' records are dropped as they arrive. Whose a restored one is depends on a resource that may yet come.
    const records = await this.#list((it) => (it.wasRestored || isServed(it.resource) ? [it] : []), signal);
    return records.flatMap((record) => {
      if (!isServed(record.resource)) return [];
      const key = keyOf(record.resource);
      const known = this.#known.get(key);
      if (!known) this.#known.set(key, record);
      else if (known.configMap.resourceVersion !== record.configMap.resourceVersion) this.#outdated.add(key);
      return key;
    });
  }

  /** The keys of the server's records that pass the test. Nothing is remembered of them. */
  listKeys(test: (record: StoredRecord) => boolean, signal: AbortSignal): Promise<string[]> {
    return this.#list((record) => (test(record) ? [keyOf(record.resource)] : []), signal);
  }

  /** The record under this key as last read or written, of whichever resource of that name. */
  peek(key: string): StoredRecord | undefined {
    return this.#known.get(key);
  }

  keysWhere(test: (record: StoredRecord) => boolean): string[] {
    return [...this.#known].flatMap(([key, record]) => (test(record) ? key : []));
  }

  /** For records that are now another process's. They stay on the server. */
  forget(test: (record: StoredRecord) => boolean): void {
    for (const key of this.keysWhere(test)) this.forgetKey(key);
  }

  forgetKey(key: string): void {
    this.#known.delete(key);
    this.#outdated.delete(key);
  }

  isOutdated(key: string): boolean {
    return this.#outdated.has(key);
  }

  /** Another process may have written this record. */
  markOutdated(key: string): void {
    this.#outdated.add(key);
  }

  read(key: string): Promise<StoredRecord | undefined> {
    return this.#inTurn(key, () => this.#fetch(key));
  }

  /** As `read`. Without the right to read, it gives what is known. */
  readIfAvailable(key: string): Promise<StoredRecord | undefined> {
    return this.read(key).catch((error: unknown) => {
      if (error instanceof RecordsUnavailable) return this.peek(key);
      throw error;
    });
  }

  /** Deletes this very version. It throws `Superseded` if there is a later one. */
  remove(record: StoredRecord): Promise<void> {
    const key = keyOf(record.resource);
    return this.#inTurn(key, async () => {
      if (!(await this.#tryToStore(record.resource, record, {}))) throw new Superseded("the record has changed");
    });
  }

  of(resource: Subject): ResourceRecord {
    const key = keyOf(resource);
    return {
      location: () => ({ name: recordName(this.#definition, resource), uid: this.#known.get(key)?.configMap.uid }),
      known: () => entriesFor(this.#known.get(key), resource.uid),
      read: async () => entriesFor(await this.read(key), resource.uid),
      change: (edit) => this.#inTurn(key, () => this.#change(resource, edit)),
    };
  }

  /** The command by which a person drops what is owed to this resource. */
  deleteCommand(ref: ObjectRef): string {
    return `kubectl delete configmap -n ${this.#namespace} ${recordName(this.#definition, ref)}`;
  }

  async #list<T>(pick: (record: StoredRecord) => T[], signal: AbortSignal | undefined): Promise<T[]> {
    const source = { namespace: this.#namespace, labelSelector: recordSelector(this.#definition), signal };
    const listing = listAllPages(this.#client, ConfigMap, source, (item) => {
      const record = this.#decodeOrReport(item);
      return record ? pick(record) : [];
    });
    return (await listing.catch(this.#explain)).items.flat();
  }

  async #change(resource: Subject, edit: (entries: Entries) => Entries): Promise<void> {
    for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
      const record = this.#known.get(keyOf(resource));
      const isAnothers = record !== undefined && record.resource.uid !== resource.uid;
      if (isAnothers && record.entries.finalize && !record.wasRestored) {
        throw new Superseded("an earlier resource of this name has yet to be finalized");
      }
      const before = entriesFor(record, resource.uid);
      const after = edit(before);
      if (!isAnothers && jsonEqual(before, after)) return;
      if (await this.#tryToStore(resource, record, after)) return;
    }
    throw new Superseded("the resource's record kept changing");
  }

  /** False if the server has another version than `old`. That one is then known. */
  async #tryToStore(resource: Subject, old: StoredRecord | undefined, entries: Entries): Promise<boolean> {
    const key = keyOf(resource);
    try {
      this.#remember(key, await this.#send(resource, old, entries));
      return true;
    } catch (error) {
      if (isConflict(error) || isAlreadyExists(error) || (old && isNotFound(error))) {
        await this.#fetch(key);
        return false;
      }
      // The write may have landed.
      if (this.#fixFor(error) === undefined) this.#outdated.add(key);
      return this.#explain(error);
    }
  }

  async #send(
    resource: Subject,
    old: StoredRecord | undefined,
    entries: Entries,
  ): Promise<Stored<typeof ConfigMap> | undefined> {
    const preconditions = { uid: old?.configMap.uid, resourceVersion: old?.configMap.resourceVersion };
    if (jsonEqual(entries, {})) {
      if (old) await this.#client.delete(ConfigMap, old.configMap, { preconditions });
      return undefined;
    }
    const { metadata, data } = encodeRecord(this.#definition, resource, entries);
    const configMap = { metadata: { ...metadata, namespace: this.#namespace, ...preconditions }, data };
    return old ? this.#client.replace(ConfigMap, configMap) : this.#client.create(ConfigMap, configMap);
  }

  async #fetch(key: string): Promise<StoredRecord | undefined> {
    const ref = { name: recordName(this.#definition, refOf(key)), namespace: this.#namespace };
    const configMap = await this.#client.get(ConfigMap, ref).catch((error: unknown) => {
      if (isForbidden(error)) this.#outdated.delete(key);
      return this.#explain(error);
    });
    this.#remember(key, configMap);
    return this.#known.get(key);
  }

  #remember(key: string, configMap: Stored<typeof ConfigMap> | undefined): void {
    this.#outdated.delete(key);
    const record = configMap && decodeRecord(this.#definition, this.#client.parts.fieldManager, configMap);
    if (record) this.#known.set(key, record);
    else this.#known.delete(key);
  }

  /** The run that needs such a record meets it again, and fails. */
  #decodeOrReport(item: object): StoredRecord | undefined {
    try {
      return decodeRecord(this.#definition, this.#client.parts.fieldManager, item as Stored<typeof ConfigMap>);
    } catch (error) {
      this.#client.logger.error("A record cannot be read", { error });
      return undefined;
    }
  }

  /** Undefined unless the server has refused the request, and would do so again. */
  #fixFor(error: unknown): string | undefined {
    if (isNotFound(error)) return `Create it: kubectl create namespace ${this.#namespace}`;
    if (isForbidden(error)) return "Apply the RBAC that kubewright manifests writes";
    const isDenied = DENIAL_CODES.includes(findApiError(error)?.code ?? 0);
    return isDenied ? `Have admission allow ConfigMaps with the label ${RECORD} there` : undefined;
  }

  readonly #explain = (error: unknown): never => {
    const fix = this.#fixFor(error);
    if (fix === undefined) throw error;
    throw new RecordsUnavailable(
      `The operator cannot keep its records in the namespace ${this.#namespace}: ${messageOf(error)}. ${fix}`,
    );
  };

  #inTurn<T>(key: string, request: () => Promise<T>): Promise<T> {
    const result = Promise.resolve(this.#busy.get(key)).then(request);
    const ended = result
      .catch(() => undefined)
      .then(() => {
        if (this.#busy.get(key) === ended) this.#busy.delete(key);
      });
    this.#busy.set(key, ended);
    return result;
  }
}

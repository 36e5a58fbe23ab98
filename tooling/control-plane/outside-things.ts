// The records of a throwaway cluster go with it. So the resources that have outside things are deleted first.
// Promise: it asks only for deletes of resources, and their controllers decide what becomes of each thing.
import { type Client, unlessNotFound } from "../../runtime/client/client.js";
import type { Definition } from "../../runtime/controller/define/definition.js";
import { RECORD, thingsIn } from "../../runtime/controller/records/format.js";
import { describeWithId, mayExist } from "../../runtime/controller/records/things.js";
import type { Kind } from "../../runtime/resource/kind.js";
import { ConfigMap } from "../../runtime/resource/kinds.generated.js";
import type { StoredObject } from "../../runtime/resource/metadata.js";
import { untilNothingPending } from "./wait.js";

/** A controller with externals. It is plain JSON. */
export interface ThingMaker {
  readonly kind: Pick<Kind, "apiVersion" | "kind" | "plural" | "scope">;
  readonly finalizer: string;
}

export interface Cleanup {
  readonly admin: Client;
  readonly recordsNamespace: string;
  /** They must be running. */
  readonly makers: readonly ThingMaker[];
  readonly timeoutMs: number;
  /** Default: every resource. */
  readonly owns?: (resource: StoredObject) => boolean;
  /** Ends the wait early. */
  readonly isHopeless: () => boolean | Promise<boolean>;
}

export function thingMakersIn(definitions: readonly Definition[]): ThingMaker[] {
  return definitions.flatMap(({ externals, finalizer, kind: { apiVersion, kind, plural, scope } }) =>
    externals.length > 0 && finalizer ? { kind: { apiVersion, kind, plural, scope }, finalizer } : [],
  );
}

/** One line for each thing that may exist, and was to go with its resource. */
export async function thingsToDelete(admin: Client, recordsNamespace: string): Promise<string[]> {
  const { items } = await admin.list(ConfigMap, { namespace: recordsNamespace, labelSelector: RECORD });
  return items.flatMap((record) => {
    const { resource = "", things = [] } = thingsIn(record) ?? {};
    return things.filter((it) => mayExist(it) && !it.keep).map((it) => `${describeWithId(it)}, of ${resource}`);
  });
}

/** It never rejects. Once the controllers have stopped, `thingsToDelete` tells what is left. */
export async function deleteOutsideThings(cleanup: Cleanup): Promise<void> {
  const { admin, recordsNamespace, makers, timeoutMs, owns = () => true, isHopeless } = cleanup;
  const pending = async (): Promise<string[]> => {
    // A run that has begun may yet make a thing, and its resource has the finalizer by then.
    for (const { kind, finalizer } of makers) {
      const list = await admin.list(kind as Kind).catch(unlessNotFound);
      for (const resource of list?.items ?? []) {
        const { finalizers, deletionTimestamp } = resource.metadata;
        const isDue = finalizers?.includes(finalizer) && !deletionTimestamp && owns(resource);
        if (isDue) await admin.delete(kind as Kind, resource.metadata);
      }
    }
    return (await isHopeless()) ? [] : thingsToDelete(admin, recordsNamespace);
  };
  const polling = { timeoutMs, maxIntervalMs: 320 };
  await untilNothingPending("Not deleted", () => pending().catch((error) => [String(error)]), polling).catch(
    () => undefined,
  );
}

export function describeThingsLeft(things: readonly string[]): string {
  return ["These outside things were not deleted, and their records are going. Delete them by hand:", ...things].join(
    "\n  ",
  );
}

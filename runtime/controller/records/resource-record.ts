// What a run may ask of its resource's record, and which controllers have any.
import { jsonEqual } from "../../core/json.js";
import { sameKind } from "../../resource/kind.js";
import { Job, StatefulSet } from "../../resource/kinds.generated.js";
import type { ObjectMeta } from "../../resource/metadata.js";
import type { Definition } from "../define/definition.js";
import type { Entries, Subject } from "./format.js";

/** Of a record's ConfigMap. It has no uid until it is stored. */
export interface RecordLocation {
  readonly name: string;
  readonly uid: string | undefined;
}

/** For an object that is to go with the record. */
export function ownedBy({ name, uid }: RecordLocation): Pick<ObjectMeta, "ownerReferences"> {
  return uid === undefined ? {} : { ownerReferences: [{ apiVersion: "v1", kind: "ConfigMap", name, uid }] };
}

export interface ResourceRecord {
  location(): RecordLocation;
  /** As last read or written. It costs no request. */
  known(): Entries;
  /** As the server has them now. */
  read(): Promise<Entries>;
  /** Resolves once the edit is stored. `edit` may be called again, on newer entries. */
  change(edit: (entries: Entries) => Entries): Promise<void>;
}

export interface Records {
  of(resource: Subject): ResourceRecord;
}

/** RBAC or admission keeps the operator from its namespace's ConfigMaps, or that namespace does not exist. */
export class RecordsUnavailable extends Error {
  override readonly name = "RecordsUnavailable";
}

export function recordsChildren({ owns }: Definition): boolean {
  return owns.some((kind) => sameKind(kind, Job) || sameKind(kind, StatefulSet));
}

export function keepsRecords(definition: Definition): boolean {
  return definition.finalizer !== undefined || recordsChildren(definition);
}

/** For one run that must store nothing. It reads `real`, if there is one, and keeps its changes to itself. */
export function dryRecords(real?: Records): Records {
  const changed = new Map<string, Entries>();
  return {
    of(resource) {
      const known = (): Entries => changed.get(resource.uid) ?? real?.of(resource).known() ?? {};
      return {
        location: () => real?.of(resource).location() ?? { name: "", uid: undefined },
        known,
        read: async () => changed.get(resource.uid) ?? (await real?.of(resource).read()) ?? {},
        change(edit) {
          const before = known();
          const after = edit(before);
          // An edit that changes nothing must not hide what a later read would find.
          if (!jsonEqual(before, after)) changed.set(resource.uid, after);
          return Promise.resolve();
        },
      };
    },
  };
}

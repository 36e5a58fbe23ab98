import type { JsonObject } from "../core/json.js";
import type { ConditionLimits } from "./conditions.js";
import { keyOf, type ObjectMeta, type ObjectRef, type StoredObject } from "./metadata.js";
import type { Inherited } from "./schema-types.js";

/** What the runtime must know of a kind's status in order to write it. */
export interface StatusShape {
  /** Whether the status is written through `/status`. */
  readonly subresource: boolean;
  /** Whether the status has a numeric `observedGeneration`. */
  readonly observedGeneration?: boolean;
  /** The standard fields that an entry of `status.conditions` has, beyond `type` and `status`. */
  readonly conditionFields?: readonly string[];
  readonly conditionLimits?: ConditionLimits;
  /** Empty values for the required fields, which the first write must carry. */
  readonly initial?: Readonly<JsonObject>;
}

/** What every object has when it is written. */
export interface ObjectInit {
  readonly apiVersion?: string | undefined;
  readonly kind?: string | undefined;
  readonly metadata?: ObjectMeta | undefined;
}

/** A generated class, or one from `kubewright/kinds`. */
export interface Kind {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly scope: "Namespaced" | "Cluster";
  readonly statusShape?: StatusShape;
  /** The schema as JSON. Only the classes of a kind that the project converts have it. */
  readonly "~schema"?: string;
  /** Carries types only. It has no value at run time. */
  readonly "~types": {
    readonly init: ObjectInit;
    readonly stored: StoredObject;
    readonly status: unknown;
    readonly condition: unknown;
  };
}

/** An object as the server returns it: `metadata.name`, `uid` and defaulted fields are present. */
export type Stored<K extends Kind> = K["~types"]["stored"];

/** An object as a person may write it. */
export type Init<K extends Kind> = K["~types"]["init"];

/** What a write takes: an `Init`, which for some built-in kinds may lack fields that the server fills in. */
export type Input<K extends Kind> =
  Init<K> | (K["~types"] extends { readonly input: infer Looser extends ObjectInit } ? Looser : never);

/** The mutable form of a generated type. */
export type Draft<T> =
  T extends Inherited<"constructor"> ? T : T extends object ? { -readonly [P in keyof T]: Draft<T[P]> } : T;

/** The base of every kind's class. */
export const Resource = class {
  /** Instances are plain wire JSON, with no prototype of ours. */
  constructor(init: ObjectInit) {
    const { apiVersion, kind } = new.target as unknown as Kind;
    if ((init.apiVersion ?? apiVersion) !== apiVersion || (init.kind ?? kind) !== kind) {
      throw new TypeError(`new ${kind}() was given a ${init.apiVersion} ${init.kind}. It takes ${apiVersion} ${kind}.`);
    }
    const { apiVersion: _apiVersion, kind: _kind, metadata = {}, ...rest } = init;
    return { apiVersion, kind, metadata, ...rest };
  }

  static [Symbol.hasInstance](this: Kind, value: ObjectInit | null | undefined): boolean {
    return value?.kind !== undefined && value.kind === this.kind && value.apiVersion === this.apiVersion;
  }
} as unknown as new <Instance extends object>(init: ObjectInit) => Instance;

/** The API group, which is empty for the core kinds. */
export function groupOf({ apiVersion }: { readonly apiVersion: string }): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

/** `deployments.apps`, as kubectl and RBAC errors name a resource. For a custom kind it is the CRD's name. */
export function resourceName(kind: Kind): string {
  const group = groupOf(kind);
  return group ? `${kind.plural}.${group}` : kind.plural;
}

/** Whether both are the same kind, in whatever version. */
export function sameKind(a: Pick<Kind, "apiVersion" | "kind">, b: Pick<Kind, "apiVersion" | "kind">): boolean {
  return a.kind === b.kind && groupOf(a) === groupOf(b);
}

/** Tells one version of one kind from every other. */
export function kindId({ apiVersion, kind }: Pick<Kind, "apiVersion" | "kind">): string {
  return `${apiVersion} ${kind}`;
}

/** Names an object among those of all kinds. */
export type ObjectId = `${string} ${string}`;

export function objectId(kind: Pick<Kind, "apiVersion" | "kind">, ref: ObjectRef): ObjectId {
  return `${kindId(kind)} ${keyOf(ref)}`;
}

export function isSecret(kind: Pick<Kind, "apiVersion" | "kind">): boolean {
  return kind.apiVersion === "v1" && kind.kind === "Secret";
}

/** Whether its group is one of Kubernetes' own. */
export function isBuiltIn(kind: Pick<Kind, "apiVersion">): boolean {
  const group = groupOf(kind);
  return !group.includes(".") || /^[a-z.]+\.k8s\.io$/.test(group);
}

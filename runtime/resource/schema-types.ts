import type { ObjectMeta } from "./metadata.js";

/** `x-kubernetes-int-or-string`. */
export type IntOrString = number | string;

/** An amount such as `"500m"`, `"1Gi"` or `2`. */
export type Quantity = string | number;

/** An object whose fields the server keeps without looking at them. */
export type OpenObject = { readonly [key: string]: unknown };

/** An object with no fields. The server drops or refuses any. */
export type EmptyObject = { readonly [key: string]: never };

/** A template's `metadata` whose schema lists no fields. The server keeps none, so its maps can only be spread. */
export type EmptyMeta = EmptyObject & {
  readonly labels?: EmptyObject | undefined;
  readonly annotations?: EmptyObject | undefined;
};

/** A whole Kubernetes object inside another, as it is stored. */
export interface StoredEmbeddedResource {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata?: ObjectMeta | undefined;
  readonly [key: string]: unknown;
}

/** A whole Kubernetes object inside another. The second form admits an instance of any kind's class. */
export type EmbeddedResource =
  | StoredEmbeddedResource
  | { readonly apiVersion: string; readonly kind: string; readonly metadata?: ObjectMeta | undefined };

/** What JavaScript reads from an object that lacks an optional key such as `constructor` or `toString`. */
// eslint-disable-next-line @typescript-eslint/no-wrapper-object-types -- these are the members that every object inherits
export type Inherited<Key extends keyof Object> = Object[Key];

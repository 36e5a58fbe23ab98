// The label by which the server sends a child only to the replica that has its resource.
// Promise: it is no part of a child's hash, so turning `scaleOut` on or off changes no child. Every replica gets one that lacks it.
import { BUCKET_LABEL } from "../../resource/buckets.js";
import type { ObjectMeta } from "../../resource/metadata.js";
import { APPLIED_BY } from "./child-owner.js";
import type { Parent } from "./run-for-children.js";

/** A child that may not have our other label does not get this one either. */
export function withBucketLabel<T extends { readonly metadata: ObjectMeta }>({ bucketLabel }: Parent, body: T): T {
  const { labels } = body.metadata;
  if (bucketLabel === undefined || labels?.[APPLIED_BY] === undefined) return body;
  return { ...body, metadata: { ...body.metadata, labels: { ...labels, [BUCKET_LABEL]: bucketLabel } } };
}

/** As after a restore, which gives the resource a new uid. This replica does not hear of such a child. */
export function hasWrongBucketLabel({ bucketLabel }: Parent, { labels }: ObjectMeta): boolean {
  return bucketLabel !== undefined && (labels?.[BUCKET_LABEL] ?? bucketLabel) !== bucketLabel;
}

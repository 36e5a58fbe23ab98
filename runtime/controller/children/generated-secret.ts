// `ctx.generateSecret`.
// Promise: the value that it gives is the one that is stored, and a stored value is never replaced.
// Each key has a field manager of its own, so that an apply of the same Secret leaves it alone.
import type { MaybePromise } from "../../core/async.js";
import { TerminalError } from "../../core/errors.js";
import { digest, own } from "../../core/json.js";
import { cachedForm } from "../../informer/cached-form.js";
import type { Stored } from "../../resource/kind.js";
import { Secret } from "../../resource/kinds.generated.js";
import { controllerReference, describe } from "../../resource/metadata.js";
import { Superseded, Waiting } from "../define/early-exits.js";
import { guardFailed, ONLY_IF_ABSENT } from "./apply-errors.js";
import { hasWrongBucketLabel, withBucketLabel } from "./bucket-label.js";
import { APPLIED_BY, marksOf, ownershipOf } from "./child-owner.js";
import { assertResourceStays } from "./resource-unchanged.js";
import { type Child, MAX_ATTEMPTS, type Parent, readChild } from "./run-for-children.js";

type StoredSecret = Stored<typeof Secret>;

function assertOurs({ owner, object }: Parent, secret: StoredSecret): void {
  const name = describe(Secret, secret.metadata);
  if (ownershipOf(secret, owner) === "none") {
    throw new Waiting("ChildConflict", `${name} is not this ${object.kind}'s, so it was left alone. Use another name.`);
  }
  if (secret.metadata.deletionTimestamp) throw new Waiting("ChildTerminating", `${name} is being deleted`);
}

function managerOf(key: string): string {
  return `kubewright-generated-${digest(key, 12)}`;
}

async function store(parent: Parent, child: Child, key: string, encoded: string, old?: StoredSecret): Promise<void> {
  const { definition, object, cluster } = parent;
  assertResourceStays(parent, cluster.resources.peek(object.metadata));
  const asChild = {
    labels: { [APPLIED_BY]: definition.name },
    annotations: marksOf(parent.owner),
    ownerReferences: [controllerReference(object)],
  };
  const guards = old ? { uid: old.metadata.uid, resourceVersion: old.metadata.resourceVersion } : ONLY_IF_ABSENT;
  const body = {
    metadata: { ...child.ref, ...asChild, ...guards },
    data: { [key]: encoded },
  };
  const stored = await cluster.client.apply(Secret, withBucketLabel(parent, body), {
    fieldManager: managerOf(key),
    force: true,
  });
  const [before, after] = [old && cachedForm(Secret, old, true), cachedForm(Secret, stored, true)];
  parent.wroteChild(child, { before, after, wasDeleted: false });
}

async function makeEncoded(key: string, make: () => MaybePromise<string>): Promise<string> {
  const value = await make();
  if (typeof value !== "string" || value === "") throw new TerminalError(`generateSecret got no text for ${key}.`);
  return Buffer.from(value).toString("base64");
}

export async function generateSecret(
  parent: Parent,
  child: Child,
  key: string,
  make: () => MaybePromise<string>,
): Promise<string> {
  const { namespace = child.ref.namespace } = parent.object.metadata;
  if (namespace !== child.ref.namespace) throw new TerminalError("A generated Secret is in its resource's namespace.");
  for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
    const secret = (await readChild(parent, child)) as StoredSecret | undefined;
    if (secret) assertOurs(parent, secret);
    const stored = own(secret?.data, key);
    const encoded = stored ?? (await makeEncoded(key, make));
    const value = Buffer.from(encoded, "base64").toString();
    // A value that only an earlier apply owns would go with the next apply.
    const isManaged = secret?.metadata.managedFields?.some(({ manager }) => manager === managerOf(key));
    if (secret && stored !== undefined && isManaged && !hasWrongBucketLabel(parent, secret.metadata)) return value;
    try {
      await store(parent, child, key, encoded, secret);
      return value;
    } catch (error) {
      if (!guardFailed(error)) throw error;
    }
  }
  throw new Superseded(`${describe(Secret, child.ref)} kept changing while ${key} was being stored`);
}

// A rewrite stores only what the storage version can hold. These checks come first, and write nothing.
import type { Client } from "../../runtime/client/client.js";
import { formatPath, isObject, valueAt } from "../../runtime/core/json.js";
import type { Kind } from "../../runtime/resource/kind.js";
import type { StoredObject } from "../../runtime/resource/metadata.js";
import type { JsonSchema, Path } from "../../runtime/schema/schema.js";
import { isMarkedTooLarge } from "../../runtime/webhooks/conversion/annotations.js";
import { gapsFrom, type NamedSchema } from "../../generator/diff/version-gaps.js";
import type { InstalledCrd, Target } from "./target.js";

const MAX_LISTED = 5;

type Version = InstalledCrd["spec"]["versions"][number];

function listed(items: readonly string[]): string {
  const unlisted = items.length - MAX_LISTED;
  return `${items.slice(0, MAX_LISTED).join(", ")}${unlisted > 0 ? ` and ${unlisted} more` : ""}`;
}

function lostPaths(before: unknown, after: unknown, path: Path): Path[] {
  if (typeof before !== "object" || before === null) return before === after ? [] : [path];
  if (typeof after !== "object" || after === null) return [path];
  const keys = isObject(before) ? Object.keys(before) : [...(before as unknown[]).keys()];
  return keys.flatMap((key) => lostPaths(valueAt(before, [key]), valueAt(after, [key]), [...path, key]));
}

function storedVersionsOf({ crd, storedVersions }: Target): Version[] {
  return crd.spec.versions.filter(({ name }) => storedVersions.includes(name));
}

/** With no conversion, what an object holds in a version that is not served cannot be read, so its schema decides. */
export function assertLossesAreVisible(target: Target): void {
  const { crd, kind, storageVersion } = target;
  if (target.isConverted) return;
  const named = ({ name, schema }: Version): NamedSchema => ({ name, schema: schema?.openAPIV3Schema as JsonSchema });
  const passed = crd.spec.versions.filter((it) => it.storage || kind.apiVersion === `${crd.spec.group}/${it.name}`);
  for (const stored of storedVersionsOf(target)) {
    // The trial of each object covers the storage version, and no other that its rewrite passes through.
    const untried = passed.filter((it) => it !== stored && !(stored.served && it.storage));
    const gaps = untried.flatMap((it) => gapsFrom(named(stored), named(it)));
    if (gaps.length === 0) continue;
    throw new Error(
      `A rewrite could prune stored values: ${listed(gaps.map(({ field, reason }) => `${field} ${reason}`))}. ` +
        `Serve ${stored.served ? storageVersion : stored.name}, so that each object can be checked.`,
    );
  }
}

/** A dry run at an older version goes to the storage version and back, so its result lacks what a rewrite would lose. */
export async function assertNothingIsLost(
  client: Client,
  target: Target,
  metadata: StoredObject["metadata"],
): Promise<void> {
  for (const { name, subresources } of storedVersionsOf(target).filter((it) => it.served && !it.storage)) {
    const kind = { ...target.kind, apiVersion: `${target.crd.spec.group}/${name}` } as Kind;
    const before = await client.get(kind, metadata);
    // It is stored at the storage version already, and this version has no room for it.
    if (isMarkedTooLarge(before?.metadata.annotations ?? {}, target.storageVersion)) continue;
    const after = await client.patch(kind, metadata, {
      type: "merge",
      subresource: subresources?.status ? "status" : undefined,
      body: { metadata: { resourceVersion: metadata.resourceVersion } },
      dryRun: true,
    });
    const lost = lostPaths({ ...before, metadata: undefined }, { ...after, metadata: undefined }, []);
    if (lost.length === 0) continue;
    throw new Error(
      `storing it as ${target.storageVersion} would lose ${listed(lost.map(formatPath))}, which it has as ${name}. ` +
        `Add a conversion that keeps that, or remove it from the object or from the schema of ${name}`,
    );
  }
}

import { createInformer } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { expect, onTestFinished } from "vitest";

/** An informer of ConfigMaps that records all that it reports. */
export function observe(client, options) {
  const seen = { events: [], errors: [], lists: 0, watches: 0 };
  const informer = createInformer(client, ConfigMap, {
    namespace: client.namespace,
    random: () => 0,
    onError: (error) => seen.errors.push(error),
    onResync: () => seen.lists++,
    onEstablished: () => seen.watches++,
    ...options,
  });
  informer.on({
    add: ({ metadata }) => seen.events.push(`add ${metadata.name}`),
    update: (old, object) => old === object || seen.events.push(`update ${object.metadata.name}`),
    delete: ({ metadata }, { finalStateUnknown }) =>
      seen.events.push(`${finalStateUnknown ? "tombstone" : "delete"} ${metadata.name}`),
  });
  const run = informer.run();
  onTestFinished(run.stop);
  return Object.assign(seen, run, { informer, watching: () => expect.poll(() => seen.watches).toBeGreaterThan(0) });
}

export async function seed(admin) {
  for (const name of ["changed", "gone", "reborn"]) await admin.create(ConfigMap, { metadata: { name } });
}

/** Makes every kind of change to what `seed` made. */
export async function churn(admin) {
  await admin.delete(ConfigMap, { name: "gone" });
  await admin.delete(ConfigMap, { name: "reborn" });
  await admin.create(ConfigMap, { metadata: { name: "reborn" } });
  await admin.patch(ConfigMap, { name: "changed" }, { type: "merge", body: { data: { a: "b" } } });
  await admin.create(ConfigMap, { metadata: { name: "new" } });
}

/** The store ends equal to the server, and the handlers have seen each of `churn`'s deletes. */
export async function expectCaughtUp(admin, seen) {
  const versions = (objects) =>
    objects.map(({ metadata }) => `${metadata.name} ${metadata.uid} ${metadata.resourceVersion}`).sort();
  const { items } = await admin.list(ConfigMap, { namespace: admin.namespace });
  await expect.poll(() => versions(seen.informer.store.list()), { timeout: 120_000 }).toEqual(versions(items));
  const of = (name) =>
    seen.events
      .filter((event) => event.endsWith(name))
      .map((event) => event.split(" ")[0].replace("tombstone", "delete"));
  expect([of("gone"), of("reborn"), of("changed"), of("new")]).toEqual([
    ["add", "delete"],
    ["add", "delete", "add"],
    ["add", "update"],
    ["add"],
  ]);
}

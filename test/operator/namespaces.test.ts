import { defineController, findCondition, isForbidden } from "kubewright";
import { ConfigMap, RoleBinding } from "kubewright/kinds";
import { expect, onTestFinished, test } from "vitest";
import { CacheSet } from "../../runtime/cache/cache-set.js";
import { permissionsOf } from "../../tooling/rbac/controller-permissions.js";
import { grantAccess } from "../../tooling/control-plane/service-account.js";
import { ManualClock } from "../support/clock.js";
import { connect, freshNamespace, relayTo } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { merge, operate } from "../support/operators.js";

const a = { name: "a" };

/** An operator of two namespaces, under an account that has rights only where `allow` last said. */
async function twoNamespaces(definition, isSecondAllowed) {
  const [first, second] = [await freshNamespace(), await freshNamespace()];
  const controller = defineController(Widget, definition);
  const permissions = permissionsOf([controller.definition], []);
  const account = { name: "operator", namespace: first.namespace };
  const allow = (...places) =>
    grantAccess(
      first.client,
      account,
      permissions,
      places.map(({ namespace }) => namespace),
    );
  const { token } = await (isSecondAllowed ? allow(first, second) : allow(first));
  const clock = new ManualClock();
  const start = (server = first.endpoint.server) =>
    operate({ ...first.endpoint, server, token }, Widget, definition, {
      clock,
      namespaces: [first.namespace, second.namespace],
    });
  /** Lets every backoff end until `read` gives what is expected. */
  const soon = (read) =>
    expect.poll(() => {
      clock.advance(1000);
      return read();
    });
  return { first, second, allow, start, soon, token };
}

const ready = ({ client }) => client.get(Widget, a).then((it) => findCondition(it, "Ready"));

test("a forbidden namespace is reported and never reads as empty, the other is served, and so is it once allowed", async () => {
  const seen = [];
  const definition = {
    reads: [ConfigMap],
    readyCondition: "Ready",
    async reconcile({ spec }, ctx) {
      if (spec.text === "all") seen.push(await ctx.list(ConfigMap, { allNamespaces: true, labelSelector: "wanted" }));
      else if (spec.text) seen.push([await ctx.get(ConfigMap, { name: "far", namespace: spec.text })]);
    },
  };
  const { first, second, allow, start, soon } = await twoNamespaces(definition, false);
  await second.client.create(ConfigMap, { metadata: { name: "far", labels: { wanted: "yes" } } });
  for (const { client } of [first, second]) await client.create(Widget, { metadata: a, spec: { text: "" } });
  const { operator, logger } = await start();
  await expect.poll(() => ready(first)).toMatchObject({ status: "True" });
  expect(operator.problems()).toEqual([]);
  expect(logger.lines.join("\n")).toMatch(new RegExp(`warn A watched namespace cannot be read.*${second.namespace}`));

  for (const [index, text] of [second.namespace, "all"].entries()) {
    await merge(first.client, Widget, "a", { spec: { text } });
    await expect
      .poll(() => ready(first))
      .toMatchObject({ status: "False", reason: "NamespaceUnreadable", observedGeneration: index + 2 });
  }
  expect(seen).toEqual([]);

  await allow(first, second);
  for (const place of [first, second]) await soon(() => ready(place)).toMatchObject({ status: "True" });
  expect(seen.at(-1)).toMatchObject([{ metadata: { name: "far" } }]);
});

test("a namespace that becomes forbidden leaves the operator ready, and its resources are neither run nor finalized", async () => {
  const calls = [];
  const definition = {
    finalizer: "example.com/outside",
    reconcile: ({ metadata }) => void calls.push(`reconcile ${metadata.namespace}`),
    finalize: ({ metadata }) => void calls.push(`finalize ${metadata.namespace}`),
  };
  const { first, second, allow, start, soon, token } = await twoNamespaces(definition, true);
  for (const { client } of [first, second]) await client.create(Widget, { metadata: a });
  const relay = await relayTo(first.endpoint.server);
  const { operator, logger } = await start(relay.server);
  await expect.poll(() => calls.length).toBe(2);

  await second.client.delete(RoleBinding, { name: "operator" });
  const asOperator = connect({ ...second.endpoint, token });
  await expect.poll(() => asOperator.get(Widget, a).catch(isForbidden)).toBe(true);
  relay.cut();
  await soon(() => logger.lines.join("\n")).toMatch("A watched namespace cannot be read");
  await soon(() => operator.problems()).toEqual([]);
  calls.length = 0;
  operator.rerunAll();
  await expect.poll(() => operator.inspect().controllers[0].queue.busyKeys()).toEqual([]);
  expect(calls).toEqual([`reconcile ${first.namespace}`]);

  await second.client.delete(Widget, a);
  await allow(first, second);
  await soon(() => second.client.get(Widget, a)).toBeUndefined();
  expect(calls).toContain(`finalize ${second.namespace}`);
});

test("the new list that a new leader makes does not wait for a namespace that has just been forbidden", async () => {
  const { first, second, token } = await twoNamespaces({ reconcile() {} }, true);
  await second.client.create(Widget, { metadata: a });
  const client = connect({ ...second.endpoint, token });
  const caches = new CacheSet(client, [first.namespace, second.namespace]);
  const cache = caches.acquire({ kind: Widget, labelSelector: "", metadataOnly: false });
  cache.addInterest("everything");
  const deleted = [];
  cache.on({ delete: (object) => deleted.push(object) });
  const stopping = new AbortController();
  onTestFinished(() => stopping.abort());
  await caches.start(stopping.signal);

  await second.client.delete(RoleBinding, { name: "operator" });
  await expect.poll(() => client.get(Widget, a).catch(isForbidden)).toBe(true);
  await cache.catchUp();
  expect([cache.whyUnreadable(first.namespace), deleted]).toEqual([undefined, []]);
  expect(cache.whyUnreadable(second.namespace)).toMatch("forbidden");
});

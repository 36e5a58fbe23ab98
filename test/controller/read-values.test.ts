import { ConfigMap, Deployment, Secret } from "kubewright/kinds";
import { expect, test } from "vitest";
import { freshNamespace } from "../support/cluster.js";
import { Widget } from "../support/kinds.js";
import { operate } from "../support/operators.js";
import { deploymentSpec, runWidgets, sandboxTest } from "../support/sandbox.js";

const a = { name: "a" };
const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

test("a filter sees a Secret however it looks at it, and one that looks only at metadata fetches no other", async () => {
  const { client, endpoint } = await freshNamespace();
  const metadata = { name: "wanted", annotations: { [LAST_APPLIED]: "{}" } };
  await client.create(Secret, { metadata, type: "example.com/x", stringData: { key: "value" } });
  await client.create(Secret, { metadata: { name: "other", annotations: { note: "x" } } });
  const filters = {
    field: ({ type }) => type === "example.com/x",
    rest: ({ metadata: _metadata, ...rest }) => rest.type === "example.com/x",
    in: (secret) => "data" in secret,
    hasOwn: (secret) => Object.hasOwn(secret, "data"),
    keys: (secret) => Object.keys(secret).includes("data"),
    json: (secret) => JSON.stringify(secret).includes("example.com/x"),
    clone: (secret) => structuredClone(secret).type === "example.com/x",
    annotation: (secret) => secret.metadata.annotations[LAST_APPLIED] !== undefined,
    metadata: ({ metadata: { name, annotations } }) => name === "wanted" && !annotations.note,
  };
  const [found, fetched] = [{}, {}];
  const { requests, reports } = await operate(endpoint, Widget, {
    reads: [Secret],
    async reconcile(_, ctx) {
      for (const [name, filter] of Object.entries(filters)) {
        const before = requests.length;
        found[name] = (await ctx.list(Secret, { filter })).map((it) => it.metadata.name).join();
        fetched[name] = requests.slice(before).filter(({ path }) => path.includes("/secrets/")).length;
      }
    },
  });
  await client.create(Widget, { metadata: a });
  await expect.poll(() => reports.length).toBeGreaterThan(0);
  expect(found).toEqual(Object.fromEntries(Object.keys(filters).map((name) => [name, "wanted"])));
  expect(fetched.metadata).toBe(1);
});

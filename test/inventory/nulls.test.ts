import { expect } from "vitest";
import { runBundles, toyKind } from "../support/bundles.js";
import { sandboxTest, summary } from "../support/sandbox.js";

sandboxTest(
  "an empty key of YAML is left out where the CRD takes no null, and kept where it does",
  async (sandbox) => {
    const size = { type: "integer" };
    const tuning = { type: "object", properties: { size } };
    const parts = { type: "array", items: { type: "object", properties: { size, tuning } } };
    const values = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
    const spec = { type: "object", properties: { tuning, parts, values } };
    const schema = { openAPIV3Schema: { type: "object", properties: { spec } } };
    const toy = toyKind(sandbox, "Toy", ["v1"], { schema });
    const objects = (tuning) => [
      toy.crd,
      toy.instance("toy", undefined, { tuning, parts: [{ size: 1, tuning }], values: { a: null } }),
    ];
    const stored = async () => (await sandbox.client.get(toy.Kind, { name: "toy" })).spec;
    const bare = { parts: [{ size: 1 }], values: { a: null } };
    const first = await runBundles(sandbox);
    await first.make(objects(null));
    expect(await stored()).toEqual(bare);
    await first.change(objects({ size: 2 }));
    expect((await stored()).tuning).toEqual({ size: 2 });
    await first.change(objects(null));
    expect(await stored()).toEqual(bare);

    await first.stop();
    sandbox.writes.length = 0;
    await runBundles(sandbox);
    await sandbox.settle();
    expect(summary(sandbox.writes)).toEqual([]);
  },
  { timeoutMs: 20_000 },
);

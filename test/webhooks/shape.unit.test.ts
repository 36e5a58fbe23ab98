import { expect, test } from "vitest";
import { readObjects } from "../../tooling/manifest/files.js";
import { versionSchemasOf } from "../../runtime/schema/crd.js";
import { applyDefaults } from "../../runtime/schema/defaults.js";
import { prune } from "../../runtime/schema/prune.js";
import { bodyOf, bodyShapeOf } from "../../runtime/webhooks/conversion/shape.js";
import { chooser, damaged } from "../support/damage.js";

test("a conversion's copy is what the schema's model would store", async () => {
  const [{ schema }] = versionSchemasOf((await readObjects("test/fixtures/schema/crd.yaml"))[0]);
  const [example] = await readObjects("test/fixtures/schema/example.yaml");
  const [shape, choose] = [bodyShapeOf(schema), chooser(1)];
  let pruned = 0;
  for (let index = 0; index < 1000; index++) {
    const { apiVersion, kind, metadata, ...body } = damaged(example, schema, choose);
    const copy = bodyOf(body, shape);
    pruned += prune(body, schema).length;
    for (const it of [copy, body]) applyDefaults(it, schema);
    expect(copy).toEqual(body);
  }
  expect(pruned).toBeGreaterThan(50);
});

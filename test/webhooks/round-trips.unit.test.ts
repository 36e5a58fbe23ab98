import { checkRoundTrips } from "kubewright/testing";
import { defineConversion, spoke } from "kubewright/webhooks";
import { expect, test } from "vitest";
import { readObjects } from "../../tooling/manifest/files.js";
import { versionSchemasOf } from "../../runtime/schema/crd.js";
import { versionedKind } from "../support/versions.js";

const { V1, V2, conversion } = versionedKind("example.com");
const [good] = conversion.definition.spokes;
const withSpoke = (changes) => defineConversion(V2, { spokes: [spoke(V1, V2, { ...good, ...changes })] });
const after = (converter, change) => (given) => {
  const result = converter(given);
  return { ...result, spec: { ...result.spec, ...change(given) } };
};

test("a sound conversion passes", async () => {
  await expect(checkRoundTrips(conversion, { cases: 60 })).resolves.toBeUndefined();
});

test("it makes valid cases for every keyword, and CEL", async () => {
  const [{ schema }] = versionSchemasOf((await readObjects("test/fixtures/schema/crd.yaml"))[0]);
  const [Old, New] = [V1, V2].map((kind) => ({ ...kind, "~schema": JSON.stringify(schema) }));
  const seen = new Set();
  const noting = (body) => {
    for (const key of Object.keys(body.spec ?? {})) seen.add(key);
    return body;
  };
  await checkRoundTrips(defineConversion(New, { spokes: [spoke(Old, New, { toHub: noting, fromHub: noting })] }), {
    cases: 15,
  });
  expect([...seen].sort()).toEqual(Object.keys(schema.properties.spec.properties).sort());
});

test.each([
  [
    "drops a shared field",
    { toHub: after(good.toHub, () => ({ image: undefined })) },
    "Both versions have spec.image, but its value does not reach v2",
  ],
  [
    "renames in one direction",
    { fromHub: after(good.fromHub, () => ({ size: undefined })) },
    "spec.size changes the v2 object, but the way back",
  ],
  [
    "gives an invalid value",
    { toHub: after(good.toHub, ({ spec }) => ({ tier: spec?.legacy })) },
    "not a valid v2: spec.tier: Unsupported value",
  ],
  [
    "needs a defaulted field",
    { toHub: after(good.toHub, ({ spec }) => ({ replicas: spec && spec.size.valueOf() })) },
    "It throws without spec.size",
  ],
  [
    "is not pure",
    { toHub: after(good.toHub, () => ({ quota: Math.floor(Math.random() * 1e9) })) },
    "Converters must be pure",
  ],
])("it finds a converter that %s", async (_, changes, message) => {
  await expect(checkRoundTrips(withSpoke(changes))).rejects.toThrow(message);
});

test("the failing object is shrunk, and a field can be excepted", async () => {
  const dropping = (converter) => after(converter, () => ({ image: undefined }));
  const lossy = withSpoke({ toHub: dropping(good.toHub), fromHub: dropping(good.fromHub) });
  await expect(checkRoundTrips(lossy)).rejects.toThrow(
    '{"apiVersion":"example.com/v1","kind":"App","spec":{"image":"","size":1}}',
  );
  await expect(checkRoundTrips(lossy, { ignore: ["spec.image"], cases: 30 })).resolves.toBeUndefined();
});

test("it finds an edit that takes with it what the edited version cannot show", async () => {
  const kindWith = (kind, properties) => ({
    ...kind,
    "~schema": JSON.stringify({ type: "object", properties: { spec: { type: "object", properties } } }),
  });
  const Old = kindWith(V1, { isOn: { type: "boolean" } });
  const backup = { type: "object", properties: { bucket: { type: "string" } } };
  const New = kindWith(V2, { backup });
  const converters = {
    toHub: ({ spec }) => ({ spec: spec && { backup: spec.isOn ? {} : undefined } }),
    fromHub: ({ spec }) => ({ spec: spec && { isOn: spec.backup !== undefined } }),
  };
  const switched = defineConversion(New, { spokes: [spoke(Old, New, converters)] });
  await expect(checkRoundTrips(switched)).rejects.toThrow("Setting spec.isOn to false at v1 loses spec.backup.bucket");
  await expect(checkRoundTrips(switched, { ignore: ["spec.backup"] })).resolves.toBeUndefined();
});

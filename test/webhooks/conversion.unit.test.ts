import { readFileSync } from "node:fs";
import { defineConversion, spoke } from "kubewright/webhooks";
import { describe, expect, test } from "vitest";
import { formatPath } from "../../runtime/core/json.js";
import { convert } from "../../runtime/webhooks/conversion/convert.js";
import { HOLDERS, kindOf } from "../laws/lens-kinds.js";
import { LENSES } from "../laws/lenses.js";
import { versionedKind } from "../support/versions.js";

const { V1, V2, V3, conversion } = versionedKind("example.com");
const app = ({ apiVersion }, spec, annotations) => ({
  apiVersion,
  kind: "App",
  metadata: { name: "a", annotations },
  spec,
});
const to = (kind, object, { definition } = conversion) => convert(definition, object, kind.apiVersion).object;
const saved = (loss) => ({
  "conversion.kubewright.dev/v2.x": typeof loss === "string" ? loss : JSON.stringify({ within: 1, ...loss }),
});
const UNREADABLE = 'metadata.annotations["conversion.kubewright.dev/v2.x"]';

test.each([
  ["is not JSON", "{", UNREADABLE],
  ["names metadata", { path: ["metadata", "name"], was: "b", became: "a" }, UNREADABLE],
  ["has the wrong type", { path: ["spec", "quota"], was: "many" }, "spec.quota"],
  ["breaks a bound", { path: ["spec", "backup", "keep"], was: 0 }, "spec.backup.keep"],
  ["goes through a number", { path: ["spec", "quota", "a"], was: 1 }, "spec.quota.a"],
  [
    "has a key of the wrong type",
    { path: ["spec", "users", { keys: { name: 1 }, index: 0 }, "role"], was: "x" },
    "spec.users[0].role",
  ],
])("a saved value that %s is reported, and not restored", (_, loss, reported) => {
  const { object, notRestored } = convert(conversion.definition, app(V1, { size: 1 }, saved(loss)), V2.apiVersion);
  expect(object.spec).toEqual({ replicas: 1, tier: "silver" });
  expect(notRestored.map(({ path, reason }) => [formatPath(path), reason])).toEqual([[reported, "invalid"]]);
  const aside = Object.values(object.metadata.annotations ?? {}).map((text) => JSON.parse(text).was);
  expect(aside).toEqual(reported === UNREADABLE ? [] : [loss.was]);
});

test("a saved value cannot reach a prototype", () => {
  const result = to(V2, app(V1, { size: 1 }, saved({ path: ["spec", "__proto__", "polluted"], was: true })));
  expect(result.spec.polluted).toBeUndefined();
  expect({}.polluted).toBeUndefined();
});

test("a field that the CRD has gained since this release survives, and reaches no other version", () => {
  const hub = app(V2, { replicas: 1, tier: "silver", added: { deep: 1 } });
  expect(to(V1, hub).spec).toEqual({ size: 1 });
  expect(to(V2, to(V1, hub))).toEqual(hub);
});

test("what a client deletes at v1 does not come back with what was saved inside it", () => {
  const old = to(V1, app(V2, { replicas: 1, tier: "gold", ports: [{ name: "web", protocol: "UDP" }] }));
  expect(to(V2, { ...old, spec: { size: 1, ports: [] } }).spec).toEqual({ replicas: 1, tier: "gold", ports: [] });
  expect(to(V2, { ...old, spec: undefined })).not.toHaveProperty("spec");
});

test("a null spec reaches no converter, and the object gains none", () => {
  expect(to(V3, app(V1, null))).toEqual(app(V3));
});

test("a large part takes one annotation, and one that cannot fit fails instead of being lost", () => {
  const users = Array.from({ length: 400 }, (_, index) => ({ name: `user-${index}`, role: "reader" }));
  const hub = app(V2, { replicas: 1, tier: "silver", users });
  // The others hold the tier and the count.
  expect(Object.keys(to(V1, hub).metadata.annotations)).toHaveLength(3);
  expect(to(V2, to(V1, hub))).toEqual(hub);
  expect(() => to(V1, app(V2, { ...hub.spec, backup: { schedule: "x".repeat(300_000) } }))).toThrow(
    "more than the 256 KiB",
  );
});

test("a version with no spoke, and an async converter, are named", () => {
  expect(() => to({ apiVersion: "example.com/v4" }, app(V1, {}))).toThrow("no spoke for example.com/v4 App");
  const { definition } = defineConversion(V2, {
    spokes: [spoke(V1, V2, { toHub: async (it) => it, fromHub: (it) => it })],
  });
  expect(() => convert(definition, app(V1, {}), V2.apiVersion)).toThrow(
    "from v1 to v2 must return an object, and cannot be async",
  );
});

const recorded = (name) =>
  readFileSync(`test/fixtures/conversions/0.2.0-${name}.jsonl`, "utf8").trim().split("\n").map(JSON.parse);

describe("an object that 0.2.0 stored reads back whole", () => {
  test.each(recorded("apps"))("written as $written.apiVersion", ({ written, stored }) => {
    expect(to(written, stored).spec).toEqual(written.spec);
  });

  test.each(recorded("lenses"))("with the lens $lens in a $holder", ({ lens, holder, written, stored }) => {
    const kind = kindOf([{ lens: LENSES[lens], holder: HOLDERS[holder] }], "v1");
    expect(to(V2, stored, kind).spec).toEqual(written);
  });
});

test("an explicit value outlasts a change of its default", () => {
  const stored = to(V1, app(V2, { replicas: 1, tier: "silver" }));
  const Later = { ...V2, "~schema": V2["~schema"].replace('"default":"silver"', '"default":"gold"') };
  const later = defineConversion(Later, { spokes: [spoke(V1, Later, conversion.definition.spokes[0])] });
  expect(to(V2, stored, later).spec.tier).toBe("silver");
  expect(to(V2, app(V1, { size: 1 }), later).spec.tier).toBe("gold");
});

test("a status is put back only into the object that had it", () => {
  const noStatus = ({ spec }) => ({ spec });
  const lacking = defineConversion(V2, { spokes: [spoke(V1, V2, { toHub: noStatus, fromHub: noStatus })] });
  const old = to(V1, { ...app(V2, {}), metadata: { uid: "1" }, status: { note: "mine" } }, lacking);
  expect(to(V2, old, lacking).status).toEqual({ note: "mine" });
  expect(to(V2, { ...old, metadata: { ...old.metadata, uid: "2" } }, lacking).status).toBeUndefined();
});

describe("an edit through an old version", () => {
  /** Writes `value` as the hub, and edits it as v1. */
  async function edited(lens, value, edit) {
    const kind = kindOf([{ lens: { ...LENSES[lens.like], ...lens }, holder: HOLDERS.object }], "v2");
    const old = to(V1, app(V2, { part0: value }), kind);
    const object = structuredClone(old);
    edit(object.spec.part0);
    const { spec, metadata } = to(V2, object, kind);
    const annotations = Object.values(metadata.annotations ?? {}).join();
    return { value: spec.part0, annotations, refusal: await kind.definition.checkWrite({ object, old }) };
  }

  test("is refused where it meets a hidden item, which is set aside if it goes through regardless", async () => {
    const list = [{ name: "dns", port: 53, udp: true }];
    const { refusal, annotations } = await edited({ like: "keyed filter" }, { list }, (it) =>
      it.list.push({ name: "dns" }),
    );
    expect(refusal).toContain("would lose data in spec.part0.list that only v2 shows. Write it through v2");
    expect(annotations).toContain('"was":53');
  });

  test("of an item's key keeps the rest of the item, if it has a unique name", async () => {
    const [old, hub] = ["old", "hub"].map((side) => ({
      list: { ...LENSES["keyed filter"][side].list, "x-kubernetes-list-map-keys": ["port"] },
    }));
    const list = [{ name: "web", port: 80, auth: "required" }];
    expect(
      await edited({ like: "keyed filter", old, hub }, { list }, (it) => Object.assign(it.list[0], { port: 81 })),
    ).toMatchObject({
      value: { list: [{ name: "web", port: 81, auth: "required" }] },
      refusal: undefined,
    });
  });

  test("that removes a list leaves its hidden items", async () => {
    const list = [{ name: "web" }, { name: "dns", udp: true }];
    for (const like of ["keyed filter", "named filter"]) {
      expect((await edited({ like }, { list }, (it) => delete it.list)).value).toEqual({ list: [list[1]] });
    }
  });

  test("of one of 3,000 items keeps the others", async () => {
    const list = Array.from({ length: 3000 }, (_, index) => ({ name: `${index}`, auth: "a" }));
    const { value, refusal } = await edited({ like: "named filter" }, { list }, (it) =>
      Object.assign(it.list[7], { port: 1 }),
    );
    expect(refusal).toBeUndefined();
    expect(value.list).toEqual(list.with(7, { ...list[7], port: 1 }));
  });
});

test.each([
  ["a rule that the edit breaks", { size: 9 }, {}, "too many for the quota"],
  ["a rule that an annotation breaks", {}, { was: 1 }, "too many for the quota"],
  ["a rule against a change", {}, { was: 8 }, "it is fixed"],
  ["nothing", { size: 4 }, {}, undefined],
])("what is put back is held to the hub's rules: %s", async (_, edit, forged, message) => {
  const schema = JSON.parse(V2["~schema"]);
  const { spec } = schema.properties;
  spec["x-kubernetes-validations"] = [
    { rule: "!has(self.quota) || self.replicas <= self.quota", message: "too many for the quota" },
  ];
  spec.properties.quota["x-kubernetes-validations"] = [{ rule: "self <= oldSelf", message: "it is fixed" }];
  const Ruled = { ...V2, "~schema": JSON.stringify(schema) };
  const ruled = defineConversion(Ruled, { spokes: [spoke(V1, Ruled, conversion.definition.spokes[0])] });
  const old = to(V1, app(V2, { replicas: 3, quota: 7 }), ruled);
  const annotations = Object.entries(old.metadata.annotations).map(([key, text]) => [
    key,
    text.includes("quota") ? JSON.stringify({ ...JSON.parse(text), ...forged }) : text,
  ]);
  const object = app(V1, { ...old.spec, ...edit }, Object.fromEntries(annotations));
  expect(await ruled.definition.checkWrite({ object, old })).toEqual(message && expect.stringContaining(message));
});

test("an object for which a converter throws is not stored", async () => {
  const toHub = ({ spec }) => ({ spec: { image: new URL(spec.image).host } });
  const { definition } = defineConversion(V2, { spokes: [spoke(V1, V2, { toHub, fromHub: (it) => it })] });
  expect(await definition.checkWrite({ object: app(V1, { image: "no url" }) })).toContain("cannot be converted to v2");
});

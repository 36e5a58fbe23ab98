// Edits at an old version whose harm would lie far from what was edited.
import { defineConversion, spoke } from "kubewright/webhooks";
import { expect, test } from "vitest";
import { convert } from "../../runtime/webhooks/conversion/convert.js";

const [text, integer] = [{ type: "string" }, { type: "integer" }];
const object = (properties) => ({ type: "object", properties });
const listOf = (properties) => ({ type: "array", items: object(properties) });
const times = (length, make) => Array.from({ length }, (_, index) => make(index));

/** Gives a function that writes a spec at v2, edits it at v1, and reads it at v2 unless the edit is refused. */
function editorOf({ old, hub, up, down }) {
  const [V1, V2] = [old, hub].map((spec, index) => ({
    ...{ apiVersion: `example.com/v${index + 1}`, kind: "App", plural: "apps", scope: "Namespaced" },
    "~schema": JSON.stringify(object({ spec: object(spec) })),
  }));
  const converters = { toHub: ({ spec }) => ({ spec: up(spec) }), fromHub: ({ spec }) => ({ spec: down(spec) }) };
  const { definition } = defineConversion(V2, { spokes: [spoke(V1, V2, converters)] });
  return async (spec, edit) => {
    const written = { apiVersion: V2.apiVersion, kind: "App", metadata: { name: "a" }, spec };
    const before = convert(definition, written, V1.apiVersion).object;
    const edited = structuredClone(before);
    edit(edited.spec);
    const refusal = await definition.checkWrite({ object: edited, old: before });
    return refusal ?? convert(definition, edited, V2.apiVersion).object.spec;
  };
}

const inMi = ({ mib }) => ({ amount: mib, unit: "Mi" });
const mibOf = ({ amount, unit }) => amount * (unit === "Gi" ? 1024 : 1);
const memory = { amount: integer, unit: text };
const editDisks = editorOf({
  old: { mib: integer, disks: listOf({ name: text, mib: integer }) },
  hub: { ...memory, disks: listOf({ name: text, ...memory, access: text }) },
  up: (spec) => ({ ...inMi(spec), disks: spec.disks.map((it) => ({ ...it, ...inMi(it), access: "public" })) }),
  down: (spec) => ({ mib: mibOf(spec), disks: spec.disks.map((it) => ({ ...it, mib: mibOf(it) })) }),
});
const disksIn = (unit) => times(200, (index) => ({ name: `d${index}`, amount: 2, unit, access: "private" }));

test.each(["Mi", "Gi"])("an edit of one field spares a long list in %s whose converter fills a field", async (unit) => {
  const disks = disksIn(unit);
  const result = await editDisks({ amount: 5, unit: "Gi", disks }, (spec) => Object.assign(spec, { mib: 100 }));
  expect(result).toEqual({ amount: 100, unit: "Mi", disks });
});

test.each([1, 7, 200])("an edit of every %ith item of a long list spares their other fields", async (step) => {
  const disks = disksIn("Gi");
  const result = await editDisks({ amount: 5, unit: "Mi", disks }, (spec) => {
    for (const [index, disk] of spec.disks.entries()) if (index % step === 0) disk.mib = 100;
  });
  expect(result.disks).toEqual(disks.map((it, index) => (index % step ? it : { ...it, amount: 100, unit: "Mi" })));
});

test("an edit with too many effects to tell apart is refused", async () => {
  const edit = editorOf({
    old: { disks: listOf({ name: text, mib: integer }) },
    hub: { disks: listOf({ name: text, amount: integer, first: text, second: text }) },
    up: ({ disks }) => ({ disks: disks.map(({ name, mib }) => ({ name, amount: mib, first: "-", second: "-" })) }),
    down: ({ disks }) => ({
      disks: disks.map((it) => ({ ...it, mib: mibOf({ ...it, unit: it.first === "Gi" ? "Gi" : it.second }) })),
    }),
  });
  const notes = (index) => (index % 2 ? { first: "Gi", second: "note" } : { first: "note", second: "Gi" });
  const disks = times(200, (index) => ({ name: `d${index}`, amount: 2, ...notes(index) }));
  const result = await edit({ disks }, (spec) => spec.disks.forEach((it) => Object.assign(it, { mib: 100 })));
  expect(result).toMatch("This edit would lose data in spec.disks");
});

test("the hidden items of a list stay when a client removes the list, and with it all that shows of its parent", async () => {
  const edit = editorOf({
    old: { image: text, routes: listOf({ path: text }) },
    hub: { image: text, network: object({ routes: listOf({ path: text, protocol: text }) }) },
    up: ({ image, routes }) => ({ image, network: routes && { routes } }),
    down({ image, network }) {
      const routes = network?.routes?.filter(({ protocol }) => !protocol);
      return { image, routes: routes?.length ? routes : undefined };
    },
  });
  const hidden = { path: "/b", protocol: "grpc" };
  const result = await edit(
    { image: "a", network: { routes: [{ path: "/a" }, hidden] } },
    (spec) => delete spec.routes,
  );
  expect(result).toEqual({ image: "a", network: { routes: [hidden] } });
});

// A kind that is made of lenses, and its conversion.
import { defineConversion, spoke } from "kubewright/webhooks";
import { compareText, isObject } from "../../runtime/core/json.js";

/** As the server sends it. */
export const overTheWire = (value) =>
  JSON.parse(JSON.stringify(value), (_, it) =>
    isObject(it) ? Object.fromEntries(Object.entries(it).sort(([a], [b]) => compareText(a, b))) : it,
  );

/** Where a lens's fields lie: in an object of their own, or in an item of a list or a map that both versions have. */
export const HOLDERS = {
  object: { schema: (inner) => inner, wrap: (it) => it, map: (it, each) => it && each(it), open: (it) => it },
  ...Object.fromEntries(
    [{}, { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"] }].map((keys, index) => [
      index ? "keyed list" : "list",
      {
        schema: (inner) => ({
          type: "array",
          ...keys,
          items: { type: "object", properties: { name: { type: "string" }, inner } },
        }),
        wrap: (inner) => [{ name: "x", inner }],
        map: (list, each) => list?.map(({ name, inner }) => ({ name, inner: inner && each(inner) })),
        open: (list) => list[0].inner,
      },
    ]),
  ),
  map: {
    schema: (inner) => ({ type: "object", additionalProperties: inner }),
    wrap: (it) => ({ x: it }),
    map: (map, each) => map && Object.fromEntries(Object.entries(map).map(([key, it]) => [key, each(it)])),
    open: (map) => map.x,
  },
};

/** v2 is the hub. v1 and v3 are both the old version, so a write through one is read through a second hop in the other. */
export function kindOf(parts, storage) {
  const specOf = (each) => Object.fromEntries(parts.map((part, index) => [`part${index}`, each(part, `part${index}`)]));
  const classOf = (version, side) => {
    const properties = specOf(({ lens, holder }) => holder.schema({ type: "object", properties: lens[side] }));
    const schema = { type: "object", properties: { spec: { type: "object", properties } } };
    const names = { apiVersion: `example.com/${version}`, kind: "App", plural: "apps", scope: "Namespaced" };
    return { ...names, schema, "~schema": JSON.stringify({ ...schema, "~storage": version === storage }) };
  };
  const converter = (way) => (body) => ({
    spec: specOf(({ lens, holder }, key) => holder.map(body.spec?.[key], (it) => lens[way](it) ?? {})),
  });
  const kinds = { v1: classOf("v1", "old"), v2: classOf("v2", "hub"), v3: classOf("v3", "old") };
  const spokes = [kinds.v1, kinds.v3].map((it) =>
    spoke(it, kinds.v2, { toHub: converter("up"), fromHub: converter("down") }),
  );
  return { kinds, specOf, definition: defineConversion(kinds.v2, { spokes }).definition };
}

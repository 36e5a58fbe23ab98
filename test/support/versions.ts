// A kind in three versions, each of which lacks something of another, and their conversion.
import { defineConversion, spoke } from "kubewright/webhooks";
import { versionSchemasOf } from "../../runtime/schema/crd.js";

const text = { type: "string" };
const integer = { type: "integer" };
const object = (properties, rest) => ({ type: "object", properties, ...rest });
const byName = (properties) => ({
  type: "array",
  "x-kubernetes-list-type": "map",
  "x-kubernetes-list-map-keys": ["name"],
  items: object({ name: text, ...properties }, { required: ["name"] }),
});

const shared = { image: text, big: integer, bigs: { type: "array", items: integer } };
const SPECS = {
  v1: { ...shared, size: { ...integer, default: 1 }, legacy: text, ports: byName({ port: integer }) },
  v2: {
    ...shared,
    replicas: { ...integer, default: 1 },
    tier: { type: "string", enum: ["silver", "gold"], default: "silver" },
    quota: integer,
    backup: object({ schedule: text, keep: { ...integer, minimum: 1 } }),
    ports: byName({ port: integer, protocol: text }),
    users: byName({ role: text }),
  },
  v3: { image: text, scale: object({ count: integer }), zone: text },
};

/** `group` keeps tests apart, as a conversion holds for the whole cluster. `adjust` edits the CRD's versions. */
export function versionedKind(group, storage = "v1", adjust = () => {}) {
  const versions = Object.entries(SPECS).map(([name, spec]) => ({
    name,
    served: true,
    storage: name === storage,
    subresources: { status: {} },
    schema: {
      openAPIV3Schema: object({
        spec: object(spec),
        status: object({ note: text, ...(name === "v2" && { bucket: text }) }),
      }),
    },
  }));
  adjust(versions);
  const crd = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `apps.${group}` },
    spec: { group, scope: "Namespaced", names: { kind: "App", plural: "apps" }, versions },
  };
  const [V1, V2, V3] = versionSchemasOf(crd).map(({ apiVersion, schema, isStorage }) => ({
    ...{ apiVersion, kind: "App", plural: "apps", scope: "Namespaced", statusShape: { subresource: true } },
    "~schema": JSON.stringify({ ...schema, "~storage": isStorage }),
  }));
  const conversion = defineConversion(V2, {
    spokes: [
      // The spreads carry fields that the other version does not declare.
      spoke(V1, V2, {
        toHub: ({ spec: { size, ...spec } = {}, status }) => ({ spec: { ...spec, replicas: size }, status }),
        fromHub: ({ spec: { replicas, ports, ...spec } = {}, status }) => ({
          spec: { ...spec, size: replicas, ports: ports?.filter(({ protocol }) => protocol !== "SCTP") },
          status,
        }),
      }),
      spoke(V3, V2, {
        toHub: ({ spec, status }) => ({ spec: { image: spec?.image, replicas: spec?.scale?.count }, status }),
        fromHub: ({ spec, status }) => ({
          spec: { image: spec?.image, scale: spec?.replicas === undefined ? undefined : { count: spec.replicas } },
          status,
        }),
      }),
    ],
  });
  return { crd, V1, V2, V3, conversion };
}

const has = (schema, ...keys) => keys.every((key) => schema?.properties?.[key]);

/** How each built-in type is known by its shape. */
const SHAPES = {
  Container: (schema) => has(schema, "image", "env", "volumeMounts", "command"),
  PodSpec: (schema) => has(schema, "containers", "restartPolicy"),
  PodTemplateSpec: (schema) => SHAPES.PodSpec(schema?.properties?.spec),
  JobSpec: (schema) => has(schema, "template", "backoffLimit"),
  JobTemplateSpec: (schema) => SHAPES.JobSpec(schema?.properties?.spec),
  PersistentVolumeClaimSpec: (schema) => has(schema, "accessModes", "resources"),
  PersistentVolumeClaimInit: (schema) => SHAPES.PersistentVolumeClaimSpec(schema?.properties?.spec),
};

function* walk(schema, path) {
  yield { schema, path };
  for (const [key, inner] of Object.entries(schema.properties ?? {})) yield* walk(inner, [...path, key]);
  if (schema.items) yield* walk(schema.items, [...path, 0]);
  if (schema.additionalProperties?.type) yield* walk(schema.additionalProperties, [...path, "*"]);
}

/** Every place in the served versions of `crd` that has the shape of a built-in type. */
export function embeddedIn({ spec: { group, names, versions } }) {
  return versions
    .filter(({ served }) => served)
    .flatMap(({ name, schema }) =>
      [...walk(schema.openAPIV3Schema, [])].flatMap((place) =>
        Object.keys(SHAPES)
          .filter((type) => SHAPES[type](place.schema))
          .map((type) => ({ ...place, type, apiVersion: `${group}/${name}`, kind: names.kind })),
      ),
    );
}

/** Says why a place is not really the built-in type, and gives what a user must add to it. */
export function departureOf({ type, schema }) {
  if (type === "Container" && !schema.required?.includes("name")) {
    return { reason: "a container that needs no name", added: 'name: "a"' };
  }
  if (type === "PersistentVolumeClaimInit" && schema.properties.kind && !schema.properties.kind.enum) {
    return { reason: "a claim that may name any kind", added: 'apiVersion: "v1", kind: "PersistentVolumeClaim"' };
  }
  return undefined;
}

/** A stored Job has fields that the server fills in, so these two are given to their kinds. */
const USES = {
  JobSpec: (value) => `new kinds.Job({ spec: ${value} });`,
  JobTemplateSpec: (value) => `new kinds.Job({ spec: ${value}.spec });
    new kinds.CronJob({ spec: { schedule: "@daily", jobTemplate: ${value} } });`,
};

const METADATA_USES = `
  const labelled = { ...value.metadata, labels: { ...value.metadata?.labels, app: "a" } };
  new kinds.Job({ metadata: value.metadata, spec: { template: { metadata: value.metadata } } });
  new kinds.Job({ metadata: { ...value.metadata, name: "a" }, spec: { template: { metadata: labelled } } });
  new kinds.Job({ metadata: { ...labelled, annotations: { ...value.metadata?.annotations, note: "a" } } });`;

/** A module that reads the place from a stored resource, and uses it as the built-in type. */
export function usageOf(place, added) {
  const { type, schema, path, apiVersion, kind } = place;
  const value = added ? `{ ...value, ${added} }` : "value";
  return `import type { Stored } from "kubewright";
    import * as kinds from "kubewright/kinds";
    import { ${kind[0].toUpperCase()}${kind.slice(1)} as K } from "./src/generated/${apiVersion}/index.js";
    declare const stored: Stored<typeof K>;
    const value = stored${path.map((key) => `?.[${JSON.stringify(key)}]`).join("")}!;
    ${USES[type]?.(value) ?? `const builtIn: kinds.${type} = ${value};`}
    ${schema.properties.metadata ? METADATA_USES : ""}`;
}

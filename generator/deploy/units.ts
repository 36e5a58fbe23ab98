import { digest } from "../../runtime/core/json.js";
import type { Config } from "../../runtime/operator/config.js";
import { permissionsOf } from "../../runtime/operator/permissions.js";
import { WEBHOOKS } from "../../runtime/operator/webhooks.js";
import { kindId } from "../../runtime/resource/kind.js";
import { definitionsOf, mutators, validators } from "../../runtime/webhooks/definitions.js";
import { readPermissions } from "../../runtime/webhooks/permissions.js";
import type { ProjectParts } from "../project/parts.js";
import type { Project } from "../project/project.js";

/** What one image holds. Its controllers run in one Deployment, and its webhooks in another. */
export interface Unit extends ProjectParts {
  /** The controller's name, `webhooks`, or the project's when they are combined. */
  readonly name: string;
}

export function unitsOf({ config, controllers, webhooks }: Project, combined: boolean | undefined): Unit[] {
  if (combined ?? config.combined) return [{ name: config.name, controllers, webhooks }];
  return [
    ...controllers.map((entry) => ({ name: entry.controller.name, controllers: [entry], webhooks: [] })),
    ...(webhooks.length > 0 ? [{ name: WEBHOOKS, controllers: [], webhooks }] : []),
  ];
}

/** The unit's image by its tag. The default is local, as a bare name would be someone else's on Docker Hub. */
export function taggedImage(
  config: Config,
  unit: Unit,
  repository = config.image?.repository ?? `localhost/${config.name}`,
): string {
  return `${repository.replace(/\/+$/, "")}/${unit.name}:${config.image?.tag ?? "latest"}`;
}

/** Changes whenever the unit's code needs other RBAC, or other webhooks registered. */
export function declaredDigest({ controllers, webhooks }: Unit): string {
  const permissions = permissionsOf(controllers.map(({ controller }) => controller.definition));
  const definitions = definitionsOf(webhooks.map(({ webhook }) => webhook));
  return digest({
    controllers: controllers.map(({ controller }) => controller.name),
    permissions: [permissions, readPermissions(definitions)],
    paths: [mutators(definitions), validators(definitions)].map((some) =>
      some.map(({ name, kind }) => [name, kindId(kind)]),
    ),
    schemas: definitions.conversions.map(({ hub, spokes }) =>
      [hub, ...spokes].map(({ name, schema }) => [name, schema]),
    ),
  });
}

import type { Config } from "../../runtime/operator/config.js";
import { WEBHOOKS } from "../../runtime/operator/webhooks.js";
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

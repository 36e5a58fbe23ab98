import type { Config } from "../../runtime/operator/config.js";
import type { ControllerFile } from "../project/controllers.js";
import type { Project } from "../project/project.js";

/** What one image holds and one Deployment runs. */
export interface Unit {
  /** The controller's name, or the project's when they are combined. */
  readonly name: string;
  readonly controllers: readonly ControllerFile[];
}

export function unitsOf({ config, controllers }: Project, combined: boolean | undefined): Unit[] {
  if (combined ?? config.combined) return [{ name: config.name, controllers }];
  return controllers.map((entry) => ({ name: entry.controller.name, controllers: [entry] }));
}

/** The unit's image by its tag. The default is local, as a bare name would be someone else's on Docker Hub. */
export function taggedImage(
  config: Config,
  unit: Unit,
  repository = config.image?.repository ?? `localhost/${config.name}`,
): string {
  return `${repository.replace(/\/+$/, "")}/${unit.name}:${config.image?.tag ?? "latest"}`;
}

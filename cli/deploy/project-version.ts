import { join } from "node:path";
import { InputError, show } from "../../tooling/manifest/input-error.js";
import { readJson } from "../../generator/project/own-package.js";

export interface ProjectVersion {
  /** Such as `1.2.3-rc.1`. */
  readonly whole: string;
  /** Such as `1.2.3`. */
  readonly numbers: string;
}

/** From the project's package.json. */
export function projectVersion(root: string): ProjectVersion {
  const { version = "0.1.0" } = readJson<{ version?: unknown }>(join(root, "package.json")) ?? {};
  const [whole, numbers] = (typeof version === "string" && /^(\d+\.\d+\.\d+)(?:[-+][\w.+-]+)?$/.exec(version)) || [];
  if (whole && numbers) return { whole, numbers };
  throw new InputError(`package.json: version is ${show(version)}. A release needs one such as "1.2.3".`);
}

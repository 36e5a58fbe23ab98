import { formatPath } from "../core/json.js";
import type { Path } from "./schema.js";

export interface Problem {
  /** The field that it is about, which may be absent from the value. */
  readonly path: Path;
  /** `not-checked`: the server may or may not refuse this. It is never passed or failed here. */
  readonly severity: "error" | "warning" | "not-checked";
  /** Without the path, and starting as the server's does: `Required value`, `Invalid value: 3: must be at most 2`. */
  readonly message: string;
}

export function describeProblem({ path, message, severity }: Problem): string {
  const place = path.length > 0 ? `${formatPath(path)}: ` : "";
  return `${severity === "not-checked" ? "not checked: " : ""}${place}${message}`;
}

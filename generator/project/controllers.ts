import type { Controller } from "../../runtime/controller/define/definition.js";
import { InputError } from "../../runtime/manifest/input-error.js";
import { CONTROLLERS_DIR } from "../emit/layout.js";
import { literal } from "../emit/text.js";
import { filesBelow } from "./stale.js";

export interface ControllerFile {
  /** From the project's root. */
  readonly file: string;
  readonly controller: Controller;
}

/** A module whose default export lists the modules of the project's controllers, by file. */
export function controllersEntry(root: string): string {
  const files = filesBelow(root, CONTROLLERS_DIR)
    .filter(
      (path) =>
        /^[^/]+\.[mc]?[jt]s$/.test(path.slice(CONTROLLERS_DIR.length + 1)) && !/\.(test|spec|d)\.\w+$/.test(path),
    )
    .sort();
  const imports = files.map((file, index) => `import * as m${index} from ${literal(`./${file}`)};`);
  return `${imports.join("\n")}\nexport default { ${files.map((file, index) => `${literal(file)}: m${index}`).join(", ")} };`;
}

/** Files with no default export are helpers. `only` picks controllers by name. */
export function pickControllers(
  modules: Record<string, { default?: unknown }>,
  only: readonly string[] = [],
): ControllerFile[] {
  const found: ControllerFile[] = [];
  for (const [file, { default: exported }] of Object.entries(modules)) {
    if (exported === undefined) continue;
    const controller = exported as Controller | null;
    if (!controller?.definition) {
      throw new InputError(`${file}: its default export must be the result of defineController.`);
    }
    const twin = found.find((other) => other.controller.name === controller.name);
    if (twin) {
      throw new InputError(
        `${twin.file} and ${file} both define a controller "${controller.name}". Give one a name option.`,
      );
    }
    found.push({ file, controller });
  }
  if (found.length === 0) {
    throw new InputError(
      `No file in ${CONTROLLERS_DIR} has a controller as its default export. Run: kubewright generate`,
    );
  }
  const names = found.map(({ controller }) => controller.name);
  const unknown = only.find((name) => !names.includes(name));
  if (unknown) throw new InputError(`There is no controller "${unknown}". The project has: ${names.join(", ")}.`);
  return only.length > 0 ? found.filter(({ controller }) => only.includes(controller.name)) : found;
}

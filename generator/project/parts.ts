// Finds a project's controllers and webhooks among its modules.
import { posix } from "node:path";
import type { Controller } from "../../runtime/controller/define/definition.js";
import { InputError } from "../../tooling/manifest/input-error.js";
import { type Webhook, WEBHOOKS } from "../../runtime/operator/webhooks.js";
import { definitionsOf, isWebhook } from "../../runtime/webhooks/definitions.js";
import { CONTROLLERS_DIR, WEBHOOKS_DIR } from "../emit/layout.js";
import { literal } from "../emit/text.js";
import { modulesIn } from "./stale.js";
import { webhookModules } from "./webhook-sources.js";

export interface ControllerFile {
  /** From the project's root. */
  readonly file: string;
  readonly controller: Controller;
}

export interface WebhookFile {
  readonly file: string;
  readonly webhook: Webhook;
}

export interface ProjectParts {
  readonly controllers: readonly ControllerFile[];
  readonly webhooks: readonly WebhookFile[];
}

/** By file. Those with no default export are helpers. */
export type Modules = Record<string, { default?: unknown }>;

/** A module whose default export lists the project's `Modules`. */
export function partsEntry(root: string): string {
  const files = [...modulesIn(root, CONTROLLERS_DIR), ...webhookModules(root)];
  const imports = files.map((file, index) => `import * as m${index} from ${literal(`./${file}`)};`);
  return `${imports.join("\n")}\nexport default { ${files.map((file, index) => `${literal(file)}: m${index}`).join(", ")} };`;
}

function exportsIn(modules: Modules, folder: string): { file: string; exported: unknown }[] {
  return Object.entries(modules).flatMap(([file, { default: exported }]) =>
    posix.dirname(file) === folder && exported !== undefined ? { file, exported } : [],
  );
}

function controllersIn(modules: Modules): ControllerFile[] {
  const found: ControllerFile[] = [];
  for (const { file, exported } of exportsIn(modules, CONTROLLERS_DIR)) {
    if (isWebhook(exported)) throw new InputError(`${file} defines a webhook. Move it to ${WEBHOOKS_DIR}.`);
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
  return found;
}

/** Every webhook that a module exports, by itself or in a list or an object, and what to call it. */
function webhooksExported(module: object): { label: string; webhook: Webhook }[] {
  return Object.entries(module).flatMap(([key, exported]: [string, unknown]) => {
    if (isWebhook(exported)) return { label: key === "default" ? exported.name : key, webhook: exported };
    const members: unknown[] = typeof exported === "object" && exported !== null ? Object.values(exported) : [];
    return members.filter(isWebhook).map((webhook) => ({ label: webhook.name, webhook }));
  });
}

function webhooksIn(modules: Modules): WebhookFile[] {
  const found = exportsIn(modules, WEBHOOKS_DIR).flatMap(({ file, exported }) =>
    isWebhook(exported) ? { file, webhook: exported } : [],
  );
  definitionsOf(found.map(({ webhook }) => webhook));
  for (const [file, module] of Object.entries(modules)) {
    const unserved = webhooksExported(module).find((it) => !found.some(({ webhook }) => webhook === it.webhook));
    if (unserved) {
      throw new InputError(
        `${file}: the webhook ${unserved.label} would not be served. Make it the default export of a file directly in ${WEBHOOKS_DIR}.`,
      );
    }
  }
  const other = exportsIn(modules, WEBHOOKS_DIR).find(({ exported }) => !isWebhook(exported));
  if (other) {
    throw new InputError(
      `${other.file}: its default export must be the result of defineAdmission or defineConversion.`,
    );
  }
  return found;
}

export function findParts(modules: Modules): ProjectParts {
  const [controllers, webhooks] = [controllersIn(modules), webhooksIn(modules)];
  if (controllers.length + webhooks.length === 0) {
    throw new InputError(
      `No file in ${CONTROLLERS_DIR} has a controller as its default export. Run: kubewright generate`,
    );
  }
  const namesake = controllers.find(({ controller }) => controller.name === WEBHOOKS);
  if (namesake && webhooks.length > 0) {
    throw new InputError(
      `${namesake.file}: the name "${WEBHOOKS}" is taken by the project's webhooks. Give it another name option.`,
    );
  }
  return { controllers, webhooks };
}

/** `only` names controllers, and `webhooks` for all of those. An empty list picks everything. */
export function pickParts({ controllers, webhooks }: ProjectParts, only: readonly string[] = []): ProjectParts {
  const names = [...controllers.map(({ controller }) => controller.name), ...(webhooks.length > 0 ? [WEBHOOKS] : [])];
  const unknown = only.find((name) => !names.includes(name));
  if (unknown) throw new InputError(`There is no controller "${unknown}". The project has: ${names.join(", ")}.`);
  if (only.length === 0) return { controllers, webhooks };
  return {
    controllers: controllers.filter(({ controller }) => only.includes(controller.name)),
    webhooks: only.includes(WEBHOOKS) ? webhooks : [],
  };
}

// Gives a new admission webhook to the `checkSpecs` of its kind, so that the specs which it refuses raise no false alarm.
import { readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { CONTROLLERS_DIR } from "../emit/layout.js";
import { literal } from "../emit/text.js";
import { exists } from "../project/stale.js";
import {
  atStartOf,
  callsOf,
  freeName,
  inserted,
  listIn,
  newImport,
  objectLiteral,
  parseSource,
} from "./source-edits.js";

/** The generated test of the controller `name` with the webhook added. Empty if that test has no such list. */
export function withSpecCheckWebhook(root: string, name: string, webhookFile: string): Map<string, string> {
  const path = `${CONTROLLERS_DIR}/${name}.test.ts`;
  if (!exists(root, path)) return new Map();
  const text = readFileSync(join(root, path), "utf8");
  const file = parseSource(text);
  const lists = callsOf(file, "checkSpecs").flatMap(
    (call) => listIn(objectLiteral(call.getArguments()[0]), "webhooks") ?? [],
  );
  const from = posix.relative(CONTROLLERS_DIR, webhookFile).replace(/\.ts$/, ".js");
  if (lists.length === 0 || file.getImportDeclaration(from)) return new Map();
  const variable = freeName(file, "admission");
  const insertions = [
    newImport(file, `import ${variable} from ${literal(from)};`),
    ...lists.map((list) => atStartOf(list, list.getElements().length > 0 ? `${variable}, ` : variable)),
  ];
  return new Map([[path, inserted(text, insertions)]]);
}

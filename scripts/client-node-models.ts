import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import * as clientNode from "@kubernetes/client-node";
import { Project } from "ts-morph";
import { BUILTIN_GROUPS } from "./builtin-kinds.js";

export interface ModelField {
  readonly wireName: string;
  /** In client-node's notation, such as `Array<V1Container>`. */
  readonly type: string;
  readonly optional: boolean;
  readonly description: string;
}

export interface Model {
  readonly description: string;
  readonly fields: readonly ModelField[];
}

export interface BuiltinKind {
  readonly model: string;
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly scope: "Namespaced" | "Cluster";
  readonly statusSubresource: boolean;
}

const root = join(dirname(createRequire(import.meta.url).resolve("@kubernetes/client-node")), "gen");
const project = new Project({ skipLoadingLibFiles: true, skipFileDependencyResolution: true });

/** The models were made by a generator that escapes quotes even in comments. */
function unescape(text: string | undefined): string {
  return (text ?? "").replace(/\\(["'\\])/g, "$1").trim();
}

export function readModel(name: string): Model {
  const declaration = project.addSourceFileAtPath(join(root, "models", `${name}.d.ts`)).getClassOrThrow(name);
  const models = clientNode as unknown as Record<string, typeof clientNode.V1Pod>;
  const properties = declaration.getProperties().filter((property) => !property.isStatic());
  const fields = (models[name]?.attributeTypeMap ?? []).map(({ name: key, baseName, type }): ModelField => {
    const property = properties.find((candidate) => candidate.getName().replaceAll("'", "") === key);
    if (!property) throw new Error(`${name} declares no property ${key}`);
    const description = unescape(property.getJsDocs().at(-1)?.getInnerText());
    return { wireName: baseName, type, optional: property.hasQuestionToken(), description };
  });
  const description = unescape(declaration.getJsDocs().at(-1)?.getInnerText());
  return { description: description.includes("OpenAPI Generator") ? "" : description, fields };
}

/** Every kind that can be created, found through the `create` methods of the API classes. */
export function readBuiltinKinds(): BuiltinKind[] {
  return Object.entries(BUILTIN_GROUPS).flatMap(([api, apiVersion]) => {
    const source = readFileSync(join(root, "apis", `${api}Api.js`), "utf8");
    const creates = /async create(?:Namespaced)?(\w+)\([^]*?localVarPath = '([^']+)'[^]*?serialize\(body, "(\w+)"/g;
    return [...source.matchAll(creates)]
      .filter(([, , path = ""]) => !path.includes("{name}"))
      .map(([, kind = "", path = "", model = ""]): BuiltinKind => ({
        model,
        apiVersion,
        kind,
        plural: path.slice(path.lastIndexOf("/") + 1),
        scope: path.includes("{namespace}") ? "Namespaced" : "Cluster",
        statusSubresource: source.includes(`'${path}/{name}/status'`),
      }));
  });
}

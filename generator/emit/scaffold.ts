import { posix } from "node:path";
import Handlebars from "handlebars";
import { getOrCreate } from "../../runtime/core/collections.js";
import { formatObjects } from "../../tooling/manifest/parse.js";
import { type Crd, preferredVersion } from "../crd/model.js";
import { type Sample, sampleOf } from "../crd/sample.js";
import { statusModel } from "../crd/status-model.js";
import { CONFIG_FILE, CONTROLLERS_DIR } from "./layout.js";
import { commentText, expression } from "./text.js";

/** The text of a file in `templates/`, by its name without `.hbs`. */
export type Templates = (name: string) => string;

export interface StubModel {
  readonly group: string;
  readonly apiVersion: string;
  readonly kind: string;
  readonly clusterScoped: boolean;
  readonly optionalSpec: boolean;
  readonly hasStatus: boolean;
  readonly hasConditions: boolean;
  readonly supportsReady: boolean;
  /** This may search and load CEL, so it is called only for a stub that is written. */
  readonly makeSample: () => Promise<Sample>;
}

/** A package manager's commands. */
export interface Toolchain {
  readonly install: string;
  /** Goes before the name of a script. */
  readonly run: string;
  /** Goes before the name of an installed program. */
  readonly exec: string;
  /** Installs what the lock file says, in an image that has only Node and npm. */
  readonly installInImage: string;
  /** The paths that an image does not need once it has its bundle. */
  readonly onlyForInstall: string;
}

export interface ProjectModel extends Toolchain {
  readonly name: string;
  readonly crds: readonly string[];
  /** The dependency on kubewright, as npm takes it. */
  readonly kubewright: string;
}

const RESERVED = new Set(
  `arguments await break case catch class const continue ctx debugger default delete do else enum eval export extends
   false finally for function if implements import in instanceof interface let new null package private protected
   public return static super switch this throw true try typeof undefined var void while with yield`.split(/\s+/),
);

const PROJECT_FILES: Readonly<Record<string, string>> = {
  "package.json": "package.json",
  "tsconfig.json": "tsconfig.json",
  ".gitignore": "gitignore",
  ".dockerignore": "dockerignore",
  Dockerfile: "Dockerfile",
  "README.md": "README.md",
  "vitest.config.ts": "vitest.config.ts",
  "vitest.setup.ts": "vitest.setup.ts",
  [CONFIG_FILE]: CONFIG_FILE,
};

export function stubModel(crd: Crd): StubModel | undefined {
  const version = preferredVersion(crd);
  if (!version) return undefined;
  const status = statusModel(version);
  const spec = version.schema.properties.get("spec");
  return {
    group: crd.group,
    apiVersion: `${crd.group}/${version.name}`,
    kind: crd.kind,
    clusterScoped: crd.scope === "Cluster",
    optionalSpec: spec?.type === "object" && spec.default === undefined && !version.schema.required.has("spec"),
    hasStatus: status !== undefined,
    hasConditions: status?.condition !== undefined,
    supportsReady: status?.supportsReady ?? false,
    makeSample: () => sampleOf(crd, version),
  };
}

export function variableFor(className: string): string {
  const name = className.replace(/^[A-Z0-9]+(?![a-z])|^./, (head) => head.toLowerCase());
  return RESERVED.has(name) || name === "defineController" ? "resource" : name;
}

/** Renders the files that the user will own. Values are data: none is ever compiled as a template. */
export class Scaffold {
  readonly #templates: Templates;
  readonly #compiled = new Map<string, HandlebarsTemplateDelegate>();

  constructor(templates: Templates) {
    this.#templates = templates;
  }

  project(model: ProjectModel): Map<string, string> {
    return new Map(Object.entries(PROJECT_FILES).map(([path, template]) => [path, this.render(template, model)]));
  }

  /** `name` is the controller's, and its file's. `crds` are the paths that hold its CRD, and `admissions` the files of its webhooks. */
  async controller(
    model: StubModel,
    name: string,
    className: string,
    crds: readonly string[],
    admissions: readonly string[] = [],
  ): Promise<Map<string, string>> {
    const { object, doubts } = await model.makeSample();
    const data = {
      ...model,
      sample: formatObjects([object]),
      sampleCode: expression({ ...object, apiVersion: undefined, kind: undefined }),
      doubts: doubts.map((doubt) => commentText(doubt).replaceAll("\n", " ")),
      name,
      className,
      crds,
      admissions: admissions.map((path, index) => ({
        variable: `admission${index > 0 ? index + 1 : ""}`,
        from: posix.relative(CONTROLLERS_DIR, path).replace(/\.([mc]?)ts$/, ".$1js"),
      })),
      variable: variableFor(className),
      renamed: name !== model.kind.toLowerCase(),
    };
    return new Map([
      [`${CONTROLLERS_DIR}/${name}.ts`, this.render("controller.ts", data)],
      [`${CONTROLLERS_DIR}/${name}.test.ts`, this.render("controller.test.ts", data)],
      [`samples/${name}.yaml`, this.render("sample.yaml", data)],
    ]);
  }

  render(name: string, data: object): string {
    const template = getOrCreate(this.#compiled, name, () =>
      Handlebars.compile(this.#templates(name), { noEscape: true }),
    );
    return template(data, { helpers: { code: (value: unknown) => expression(value) } });
  }
}

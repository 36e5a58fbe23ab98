// `kubewright generate`: chooses the inputs, renders every file in memory, and only then touches the project.
import { InputError } from "../../tooling/manifest/input-error.js";
import { formatObjects } from "../../tooling/manifest/parse.js";
import { conversionSchemas } from "../crd/conversion-schema.js";
import { withAllVersions } from "../crd/read-crd.js";
import { readCrds, type Reporter } from "../crd/read-crds.js";
import { warnOfDataLoss } from "../diff/version-gaps.js";
import { GeneratedTree } from "../emit/generated-tree.js";
import { CONFIG_FILE, GENERATED_DIR, GENERATED_MARK } from "../emit/layout.js";
import type { StubModel } from "../emit/scaffold.js";
import { chooseInputs, type InputOptions, type Inputs, SAVED_CRDS_DIR, savedCrdPath } from "./inputs.js";
import { findStale } from "./stale.js";
import { convertedKinds } from "./webhook-sources.js";
import { applyChanges } from "./write-files.js";

export interface GenerateOptions extends InputOptions {
  readonly typesOnly?: boolean | undefined;
  /** Finds what is stale, and writes nothing. */
  readonly check?: boolean | undefined;
}

export interface GenerateResult {
  readonly crdCount: number;
  /** Generated files that were missing or out of date. */
  readonly written: readonly string[];
  readonly removed: readonly string[];
  /** Files that are the user's from now on. */
  readonly created: readonly string[];
}

/** Makes the files that the user will own. It is loaded only by a run that may create them. */
type Scaffolding = typeof import("./new-files.js");

interface Rendered {
  readonly crdCount: number;
  readonly tree: GeneratedTree;
  readonly stubs: readonly StubModel[];
  /** Copies of the CRDs that cannot be read again, by path from the root. */
  readonly saved: ReadonlyMap<string, Buffer>;
}

export async function generate(options: GenerateOptions): Promise<GenerateResult> {
  const inputs = await chooseInputs(options);
  const scaffolding = options.typesOnly || options.check ? undefined : await import("./new-files.js");
  const rendered = await render(inputs, scaffolding, options.reporter);
  if (rendered.crdCount === 0 && (inputs.given || inputs.listedPaths.length > 0)) throw noCrdsIn(inputs, options);
  return commit(inputs, rendered, scaffolding, options);
}

async function render(
  { root, config, controlled, onlyRead }: Inputs,
  scaffolding: Scaffolding | undefined,
  reporter: Reporter,
): Promise<Rendered> {
  const saved = new Map<string, Buffer>();
  const tree = new GeneratedTree();
  const stubs: StubModel[] = [];
  const isConverted = convertedKinds(root);
  let crdCount = 0;
  // A CRD in both lists is met first as one that is only read.
  for await (const { crd, source } of readCrds([...onlyRead, ...controlled], reporter)) {
    crdCount++;
    if (isConverted(crd)) tree.add(withAllVersions(crd, source.name), conversionSchemas(crd));
    else tree.add(crd);
    if (onlyRead.includes(source)) continue;
    if (!isConverted(crd)) warnOfDataLoss(crd, reporter, config?.intendedDifferences?.[crd.name]);
    if (!scaffolding) continue;
    const stub = scaffolding.stubModel(crd);
    if (stub) stubs.push(stub);
    if (!source.onDisk) {
      const text = `# ${GENERATED_MARK} from ${source.name}. Do not edit.\n${formatObjects([crd.manifest])}`;
      saved.set(savedCrdPath(crd.name), Buffer.from(text));
    }
  }
  return { crdCount, tree, stubs, saved };
}

async function commit(
  inputs: Inputs,
  { crdCount, tree, stubs, saved }: Rendered,
  scaffolding: Scaffolding | undefined,
  { check, reporter }: GenerateOptions,
): Promise<GenerateResult> {
  const { root, config, given, listedPaths } = inputs;
  const paths = [...inputs.givenPaths];
  if (saved.size > 0 && !paths.includes(SAVED_CRDS_DIR)) paths.push(SAVED_CRDS_DIR);
  if (config && given && scaffolding && paths.toSorted().join() !== listedPaths.toSorted().join()) {
    reporter.warn(
      `Other commands take the CRDs from ${CONFIG_FILE}. To keep these inputs, set crds: ${JSON.stringify(paths)}`,
    );
  }

  const { write, remove } = findStale(root, new Map([...tree.files(), ...saved]), [GENERATED_DIR]);
  const crds = given ? paths : listedPaths;
  const created = (await scaffolding?.newUserFiles(root, stubs, tree, crds, reporter)) ?? new Map<string, string>();
  if (!check) applyChanges(root, { write: new Map<string, Buffer | string>([...write, ...created]), remove });
  return { crdCount, written: [...write.keys()], removed: remove, created: [...created.keys()] };
}

function noCrdsIn({ config, given, controlled }: Inputs, { inputs }: GenerateOptions): InputError {
  const names = controlled.length <= 3 ? controlled.map(({ name }) => name).join(", ") : "";
  const where = names || (given ? inputs : (config?.crds ?? [])).join(", ");
  return new InputError(
    `No CustomResourceDefinition in ${where}. Give the CRDs themselves, not resources of their kinds.`,
  );
}

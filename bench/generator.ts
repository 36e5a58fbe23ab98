import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { CLI, compare, emptied, measure } from "./commands.js";
import { OURS } from "./contestants.js";
import { Figures, rounds, SCRATCH } from "./figures.js";

const CORPUS = resolve(process.env.KUBEWRIGHT_CORPUS ?? "../shared/corpus");
const PEERS = `${SCRATCH}/peers`;
const PEER_PACKAGES = [
  "cdk8s-cli",
  "cdk8s",
  "constructs",
  "@kubernetes-models/crd-generate",
  "@kubernetes-models/apimachinery",
  "@kubernetes-models/base",
  "@kubernetes-models/validate",
  "kubernetes-fluent-client",
];
const TSC = [resolve("node_modules/typescript/bin/tsc"), "--project"];

function filesIn(folders: readonly string[]): string[] {
  return folders.flatMap((folder) => readdirSync(folder).map((file) => join(folder, file)));
}

function megabytesIn(folder: string): number {
  const paths = readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((path) => path.endsWith(".ts"));
  return paths.reduce((bytes, path) => bytes + statSync(join(folder, path)).size, 0) / 1e6;
}

/** Joins the CRDs into one file. Empty documents are left out, as kubernetes-fluent-client stops at one. */
function joined(name: string, folders: readonly string[]): string {
  const documents = filesIn(folders).flatMap((file) => readFileSync(file, "utf8").split(/^---\s*$/m));
  writeFileSync(`${PEERS}/${name}.yaml`, documents.filter((text) => /^kind:/m.test(text)).join("\n---\n"));
  return `${name}.yaml`;
}

async function besidePeers(folders: readonly string[]): Promise<void> {
  const all = joined("all", folders);
  const projects = folders.map((folder) => joined(basename(dirname(folder)), [folder]));
  const bin = (name: string): string => `${PEERS}/node_modules/.bin/${name}`;
  const commands = Object.entries<(out: string) => string[][]>({
    [OURS]: (out) => [[CLI, "generate", ...folders, "--types-only", "--out", out]],
    cdk8s: (out) => [
      [bin("cdk8s"), "import", all, "--language", "typescript", "--no-check-upgrade", "--no-save", "--output", out],
    ],
    // It fails on the whole corpus at once, so each project gets a run of its own.
    "crd-generate": (out) =>
      projects.map((file) => [bin("crd-generate"), "--input", file, "--output", `${out}/${file}`]),
    "fluent-client": (out) => [[bin("kubernetes-fluent-client"), "crd", all, out]],
  });
  const figures = new Figures();
  await rounds(
    commands.filter(([name]) => process.env.BENCH_ONLY?.includes(name) ?? true),
    ([name, command]) => {
      const out = emptied(`${PEERS}/out`);
      const runs = command(out).map((args) => measure(args, PEERS));
      const compilerOptions = {
        strict: true,
        skipLibCheck: true,
        noEmit: true,
        target: "ES2023",
        lib: ["ES2023"],
        module: "ESNext",
        moduleResolution: "Bundler",
        types: [],
      };
      writeFileSync(`${out}/tsconfig.json`, JSON.stringify({ compilerOptions }));
      figures.add(name, {
        "CPU s": runs.reduce((sum, run) => sum + run["CPU s"], 0),
        "peak RSS MB": Math.max(...runs.map((run) => run["peak RSS MB"])),
        "output MB": megabytesIn(out),
        "tsc CPU s": measure([...TSC, out], PEERS)["CPU s"],
      });
    },
  );
  figures.print("Generating types for the whole corpus", OURS);
}

function corpusFolders(): string[] {
  if (!existsSync(CORPUS)) {
    throw new Error(`There is no corpus in ${CORPUS}. Set KUBEWRIGHT_CORPUS to a folder of <project>/crds/*.yaml.`);
  }
  return readdirSync(CORPUS)
    .map((project) => join(CORPUS, project, "crds"))
    .filter(existsSync);
}

export function generatorSuite(): Promise<void> {
  if (!existsSync(`${PEERS}/node_modules`)) {
    writeFileSync(`${emptied(PEERS)}/package.json`, "{}");
    execFileSync("npm", ["install", "--silent", ...PEER_PACKAGES], { cwd: PEERS, stdio: "inherit" });
  }
  return besidePeers(corpusFolders());
}

/** How the generator's cost grows with its input, and what it costs to start. */
export async function growthSuite(): Promise<void> {
  const folders = corpusFolders();
  const tenfold = emptied(`${SCRATCH}/tenfold`);
  for (const [index, file] of filesIn(folders).entries()) {
    const text = readFileSync(file, "utf8");
    const groups = [...new Set([...text.matchAll(/^ {2}group: (\S+)$/gm)].map(([, group]) => group ?? ""))];
    for (let copy = 0; copy < 10; copy++) {
      const renamed = text.replace(
        /^( {2}(?:group: |name: [a-z0-9]+\.))(\S+)$/gm,
        (line, start: string, group: string) => (groups.includes(group) ? `${start}c${copy}.${group}` : line),
      );
      writeFileSync(`${tenfold}/${copy}-${index}.yaml`, renamed);
    }
  }
  const generate = (...inputs: string[]): string[] => [CLI, "generate", ...inputs, "--out", `${SCRATCH}/out`];
  await compare("Ten times the corpus", {
    tenfold: generate(tenfold, "--types-only"),
    once: generate(...folders, "--types-only"),
  });
  const imports = ["js-yaml", "json-schema-to-typescript", "ts-morph", "handlebars"]
    .map((name) => `import "${name}";`)
    .join("");
  await compare("One small CRD, with its project", {
    generate: generate("crds/webapp.yaml"),
    "importing four libraries": ["--input-type=module", "-e", imports],
  });
  writeFileSync(`${SCRATCH}/empty.js`, "");
  await compare("--help", { "--help": [CLI, "--help"], "an empty script": [`${SCRATCH}/empty.js`] });
}

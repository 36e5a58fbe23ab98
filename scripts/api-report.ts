// Writes the report of the public API to api/, or with --check, fails if it has changed.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { CompilerState, Extractor, ExtractorConfig, ExtractorLogLevel } from "@microsoft/api-extractor";
import * as kinds from "../runtime/resource/kinds.generated.js";

const ENTRIES = {
  kubewright: "runtime/index",
  workloads: "runtime/workloads/index",
  webhooks: "runtime/webhooks/index",
  testing: "testing/index",
  "codegen-v1": "runtime/codegen-v1",
};
const TEMPORARY = resolve(".scratch/api");

const declarationsOf = (entry: string): string => resolve(`dist/${entry}.d.ts`);

function configFor(name: string, entry: string): ExtractorConfig {
  const silent = { default: { logLevel: ExtractorLogLevel.None } };
  return ExtractorConfig.prepare({
    configObjectFullPath: undefined,
    packageJsonFullPath: resolve("package.json"),
    configObject: {
      projectFolder: resolve("."),
      mainEntryPointFilePath: declarationsOf(entry),
      newlineKind: "lf",
      compiler: {
        overrideTsconfig: {
          compilerOptions: { module: "NodeNext", strict: true, skipLibCheck: true, types: ["node"] },
          files: Object.values(ENTRIES).map(declarationsOf),
        },
      },
      // Types that are reachable but not exported are part of the contract too.
      apiReport: {
        enabled: true,
        reportFileName: name,
        reportFolder: TEMPORARY,
        reportTempFolder: `${TEMPORARY}/new`,
        includeForgottenExports: true,
      },
      messages: { extractorMessageReporting: silent, tsdocMessageReporting: silent },
    },
  });
}

function extract(name: string, entry: string, compilerState: CompilerState): string {
  Extractor.invoke(configFor(name, entry), {
    compilerState,
    localBuild: true,
    messageCallback: (message) => {
      message.handled = true;
    },
  });
  const report = readFileSync(`${TEMPORARY}/${name}.api.md`, "utf8");
  const undocumented = [...report.matchAll(/\(undocumented\)\nexport \w+ (\w+)/g)].map(([, exported]) => exported);
  if (undocumented.length > 0) throw new Error(`These exports have no JSDoc: ${undocumented.join(", ")}`);
  return withoutBuiltinModels(report);
}

/** They follow Kubernetes, and a test compares them with a real server. */
function withoutBuiltinModels(report: string): string {
  const models = new Set(
    [...readFileSync("runtime/resource/kinds.generated.ts", "utf8").matchAll(/(?:interface|class) (\w+)/g)].map(
      ([, name]) => name,
    ),
  );
  const isModel = (block: string): boolean => models.has(/^(?:interface|class) ([A-Za-z0-9]+)/m.exec(block)?.[1]);
  return report
    .replace(/^ *\/\/ .*\n/gm, "")
    .split("\n\n")
    .filter((block) => !isModel(block))
    .join("\n\n");
}

mkdirSync(`${TEMPORARY}/new`, { recursive: true });
const kindLines = Object.entries(kinds).map(([name, { apiVersion, kind }]) => `- \`${name}\`: ${apiVersion} ${kind}\n`);
// One program serves every entry, so that their common declarations are read once.
const compilerState = CompilerState.create(configFor("kubewright", ENTRIES.kubewright));
const reports = new Map(Object.entries(ENTRIES).map(([name, entry]) => [name, extract(name, entry, compilerState)]));
reports.set("kinds", `## The classes of kubewright/kinds\n\n${kindLines.join("")}`);

for (const [name, report] of reports) {
  const path = `api/${name}.md`;
  if (!process.argv.includes("--check")) writeFileSync(path, report);
  else if (readFileSync(path, "utf8") !== report) {
    throw new Error(`The API differs from ${path}. If that is meant, run: npm run api`);
  }
}

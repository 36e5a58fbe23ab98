import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

const source = (path: string) => fileURLToPath(new URL(`${path}.ts`, import.meta.url));

const resolve = {
  alias: [
    { find: /^kubewright$/, replacement: source("runtime/index") },
    { find: "kubewright/kinds", replacement: source("runtime/resource/kinds.generated") },
    { find: "kubewright/workloads", replacement: source("runtime/workloads/index") },
    { find: "kubewright/webhooks", replacement: source("runtime/webhooks/index") },
    { find: "kubewright/testing", replacement: source("testing/index") },
    { find: "kubewright/codegen/v1", replacement: source("runtime/codegen-v1") },
  ],
};

const UNIT_TESTS = ["test/**/*.unit.test.ts", "examples/*/src/**/*.unit.test.ts"];
// A heap snapshot takes minutes in a worker that has run other files.
const HEAP_TESTS = ["test/controller/secret-data.test.ts"];
// Packaging, images, upgrades and the corpus, and what replays faults or starts the compiler or a cluster of its own.
const RELEASE_TESTS = [
  "examples/*/src/controllers/!(*.unit).test.ts",
  "test/release/{compatibility,package,toolchains,upgrade}.test.ts",
  "test/deploy/{build.unit,bundle.unit,chart,compact.unit,crd-guard,dockerfile,helm-life,manifests,namespace-deletion,push.unit,scaling,uninstall,unreachable.unit,whole-way}.test.ts",
  "test/*/corpus*.test.ts",
  "test/emit/{embedded,property}.unit.test.ts",
  "test/diff/{command,property}.unit.test.ts",
  "test/controller/{restore,types.unit}.test.ts",
  "test/externals/faults.test.ts",
  "test/specs/planted-bugs.test.ts",
  "test/remote/{convergence,image,preview,second-cluster,with-externals}.test.ts",
  "test/inventory/chart.test.ts",
  "test/inventory/installation.unit.test.ts",
  "test/informer/{goaway,server-faults}.test.ts",
  "test/laws/{remove-only-ours,restart-changes-nothing}.test.ts",
  "test/testing/{cluster,convergence,disturbances}.test.ts",
  "test/webhooks/{add.unit,certificates,dev,installed,project.unit}.test.ts",
  "test/{dev/dev,migrate/life,operator/process,preview/preview,project/generate,soak/soak}.test.ts",
];
// They need a cluster with a node, which the caller gives.
const NODE_TESTS = ["test/node/*.test.ts"];
const NOT_OURS = ["**/node_modules/**", "test/fixtures/**"];

/** These take minutes. One that started last would leave the other workers idle until its end. */
const SLOWEST =
  /^examples|helm-life|externals\/faults|release\/(upgrade|package)|(chart|uninstall|corpus|planted-bugs)\.test/;

class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ project, moduleId }: TestSpecification): number =>
      project.name === "release" && SLOWEST.test(moduleId.slice(project.config.root.length + 1)) ? 0 : 1;
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}

const limits = {
  testTimeout: 180_000,
  hookTimeout: 180_000,
  expect: { poll: { timeout: 30_000, interval: 20 } },
  maxWorkers: 3,
  // Loading the runtime and the compiler afresh costs about a second for each file.
  isolate: false,
};

// Every control plane inherits these. With more threads, or a smaller heap, Go spends its time on scheduling and GC.
process.env.GOMAXPROCS ??= "1";
process.env.GOGC ??= "400";

export default defineConfig({
  test: {
    globalSetup: "test/support/remove-scratch.ts",
    sequence: { sequencer: SlowestFirst },
    // A project's global setup runs only if one of its files is selected.
    projects: [
      {
        resolve,
        test: {
          ...limits,
          name: "unit",
          include: UNIT_TESTS,
          exclude: [...NOT_OURS, ...RELEASE_TESTS],
          // A misnamed file fails even in a run that has the shared cluster.
          env: { KUBEWRIGHT_TEST_CLUSTER: "" },
        },
      },
      {
        resolve,
        test: {
          ...limits,
          name: "cluster",
          include: ["test/**/*.test.ts", "examples/*/src/**/*.test.ts"],
          exclude: [...NOT_OURS, ...UNIT_TESTS, ...HEAP_TESTS, ...RELEASE_TESTS, ...NODE_TESTS],
          globalSetup: "test/support/global-setup.ts",
        },
      },
      {
        resolve,
        test: { ...limits, name: "release", include: RELEASE_TESTS, globalSetup: "test/support/global-setup.ts" },
      },
      {
        resolve,
        test: {
          ...limits,
          name: "node",
          include: NODE_TESTS,
          fileParallelism: false,
          testTimeout: 1_200_000,
          hookTimeout: 600_000,
        },
      },
      {
        resolve,
        test: {
          ...limits,
          name: "heap",
          include: HEAP_TESTS,
          isolate: true,
          globalSetup: "test/support/global-setup.ts",
        },
      },
    ],
  },
});

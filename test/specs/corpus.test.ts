import { checkSpecs, startTestCluster } from "kubewright/testing";
import { expect, onTestFinished, test } from "vitest";
import { readCrd } from "../../generator/crd/read-crd.js";
import { stubModel } from "../../generator/emit/scaffold.js";
import { qualifiedName } from "../../generator/project/new-files.js";
import { generateCrds } from "../support/compile.js";
import { objectsOf, projects } from "../support/corpus.js";

const cases = Number(process.env.KUBEWRIGHT_ALL_SPECS ?? 0);

// No conversion webhook runs here.
const asServed = (crd) => ({ ...crd, spec: { ...crd.spec, conversion: undefined } });

// The corpus is not part of this repository, and each of its CRDs takes seconds.
test.runIf(cases > 0).for(projects.length > 0 ? projects : ["the corpus"])(
  "each untouched stub of %s passes (needs KUBEWRIGHT_CORPUS, and a number of cases in KUBEWRIGHT_ALL_SPECS)",
  { timeout: 3_600_000 },
  async (project) => {
    const crds = (await objectsOf(project, "crds")).filter(({ kind }) => kind === "CustomResourceDefinition");
    const [root, cluster] = await Promise.all([generateCrds(crds), startTestCluster({ crds: crds.map(asServed) })]);
    onTestFinished(() => cluster.stop());
    const stubs = crds.flatMap((crd) => stubModel(readCrd(crd, "crd", () => undefined)) ?? []);
    expect(stubs).not.toEqual([]);
    for (const stub of stubs) {
      if ((await stub.makeSample()).doubts.length > 0) continue;
      const clashes = stubs.some((other) => other !== stub && other.kind === stub.kind);
      const name = clashes ? qualifiedName(stub) : stub.kind.toLowerCase();
      const { default: controller } = await import(`${root}/src/controllers/${name}.ts`);
      const options = { controllers: [controller], sample: `${root}/samples/${name}.yaml`, cluster, cases };
      await expect.soft(checkSpecs(options), name).resolves.toBeDefined();
    }
  },
);

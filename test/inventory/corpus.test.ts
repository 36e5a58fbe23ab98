import { startTestCluster, withSandbox } from "kubewright/testing";
import { afterAll, beforeAll, describe, test } from "vitest";
import { namespaceNamed } from "../support/bundles.js";
import { ifNoCorpus, objectsOf, projects } from "../support/corpus.js";
import { liveAndGo } from "../support/real-bundles.js";

/** No conversion webhook is running. */
const withoutWebhook = (crd) => ({ ...crd, spec: { ...crd.spec, conversion: undefined } });

describe.skipIf(projects.length === 0)(`CRDs with their examples are applied, rest and go${ifNoCorpus}`, () => {
  let cluster;
  beforeAll(async () => {
    cluster = await startTestCluster({ crds: ["test/fixtures/kinds/crds.yaml"] });
  });
  afterAll(() => cluster.stop());

  test.concurrent.each(projects)(
    "%s",
    async (project) => {
      const crds = (await objectsOf(project, "crds")).map(withoutWebhook);
      // Many examples share a name, and some have none.
      const examples = new Map();
      for (const [index, example] of (await objectsOf(project, "examples")).entries()) {
        const { name = `example-${index}`, namespace } = example.metadata;
        const metadata = { ...example.metadata, name, namespace: namespace && project };
        examples.set(`${example.kind} ${name}`, { ...example, metadata });
      }
      const objects = [...examples.values(), ...crds, namespaceNamed(project)];
      await withSandbox((sandbox) => liveAndGo(sandbox, objects), { cluster, timeoutMs: 150_000 });
    },
    400_000,
  );
});

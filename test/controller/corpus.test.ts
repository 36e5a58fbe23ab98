import { startTestCluster, withSandbox } from "kubewright/testing";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { freshNamespace } from "../support/cluster.js";
import { generateCrds } from "../support/compile.js";
import { ifNoCorpus, objectsOf, projects } from "../support/corpus.js";
import { trySamples } from "../support/samples.js";

// The corpus is not part of this repository.
describe.skipIf(projects.length === 0)(`the untouched stub reconciles a real example${ifNoCorpus}`, () => {
  const chosen = new Map();
  let cluster;
  beforeAll(async () => {
    for (const project of projects) {
      const [crds, examples] = [await objectsOf(project, "crds"), await objectsOf(project, "examples")];
      const pairs = examples.map((example) => ({
        example,
        crd: crds.find(({ spec }) => spec.names.kind === example.kind),
      }));
      // No conversion webhook is running.
      chosen.set(
        project,
        pairs.find(({ example, crd }) =>
          crd.spec.versions.some(({ name, storage }) => storage && example.apiVersion.endsWith(`/${name}`)),
        ),
      );
    }
    cluster = await startTestCluster({ crds: [...chosen.values()].map(({ crd }) => crd) });
  });
  afterAll(() => cluster.stop());

  test("the server accepts the samples of those CRDs", async () => {
    const place = await freshNamespace(cluster.handle.endpoint);
    for (const { crd } of chosen.values()) {
      // Other versions may need the webhook.
      const versions = crd.spec.versions.filter(({ storage }) => storage);
      const [{ refusal }] = await trySamples(place, { ...crd, spec: { ...crd.spec, versions } });
      expect.soft(refusal, crd.metadata.name).toBeUndefined();
    }
  });

  test.concurrent.each(projects)("%s", async (project) => {
    const { crd, example } = chosen.get(project);
    const { default: controller } = await import(
      `${await generateCrds([crd])}/src/controllers/${example.kind.toLowerCase()}.ts`
    );
    await withSandbox(
      async (sandbox) => {
        await sandbox.run(controller);
        const { metadata } = await sandbox.client.create(controller.kind, {
          ...example,
          metadata: { ...example.metadata, namespace: undefined },
        });
        await sandbox.settle();
        const { status } = await sandbox.client.get(controller.kind, metadata);
        expect([sandbox.runCount, sandbox.logs.filter((line) => !line.includes("is deprecated"))]).toEqual([
          1,
          [expect.stringMatching(/^debug Reconciling/)],
        ]);
        const ready = status?.conditions?.find(({ type }) => type === "Ready")?.status;
        expect(ready).toBe(controller.definition.readyCondition && "True");
      },
      { cluster, timeoutMs: 60_000 },
    );
  });
});

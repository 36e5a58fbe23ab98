import { describe, expect, test } from "vitest";
import { compile, construction, generateFrom } from "../support/compile.js";
import { ifNoCorpus, objectsOf, projects } from "../support/corpus.js";
import { CORPUS, readTree, writeFiles } from "../support/files.js";

const stubsIn = (tree) => Object.keys(tree).filter((path) => /^src\/controllers\/[^.]+\.ts$/.test(path));

// The corpus is not part of this repository.
describe.skipIf(projects.length === 0)(`the corpus${ifNoCorpus}`, () => {
  test("compiles together, takes its examples, and refuses mistakes deep inside", async () => {
    const root = await generateFrom(projects.map((project) => `${CORPUS}/${project}/crds`));
    const tree = readTree(root);
    const objects = (await Promise.all(projects.map((project) => objectsOf(project, "crds")))).flat();
    const crds = new Set(
      objects.filter(({ kind }) => kind === "CustomResourceDefinition").map((it) => it.metadata.name),
    );
    expect(stubsIn(tree)).toHaveLength(crds.size);
    const samples = Object.keys(tree).filter((path) => path.startsWith("samples/"));
    expect(samples).toHaveLength(crds.size);
    expect(samples.filter((path) => tree[path].includes("fill this in"))).toEqual([]);
    const generated = Object.entries(tree).filter(([path]) => path.startsWith("src/generated"));
    expect(generated.reduce((bytes, [, text]) => bytes + Buffer.byteLength(text), 0)).toBeLessThan(crds.size * 42_000);

    const examples = (await Promise.all(projects.map((project) => objectsOf(project, "examples")))).flat();
    expect(examples).not.toEqual([]);
    const hasRoutes = crds.has("httproutes.gateway.networking.k8s.io");
    expect(hasRoutes, "The corpus must have the Gateway API.").toBe(true);
    const route = (backend) => ({
      apiVersion: "gateway.networking.k8s.io/v1",
      kind: "HTTPRoute",
      spec: { rules: [{ backendRefs: [{ name: "a", ...backend }] }] },
    });
    writeFiles(root, {
      ...Object.fromEntries(examples.map((object, index) => [`example-${index}.ts`, construction(object)])),
      "right.ts": construction(route({ port: 80 })),
      "wrong-type.ts": construction(route({ port: "80" })),
      "wrong-key.ts": construction(route({ prot: 80 })),
    });
    const { "wrong-type.ts": wrongType, "wrong-key.ts": wrongKey, ...others } = compile(root);
    expect(wrongType).toEqual([expect.stringContaining("'string' is not assignable to type 'number'")]);
    expect(wrongKey).toEqual([expect.stringContaining("prot")]);
    // The server drops a null that a schema forbids, so released examples can hold one.
    const errors = Object.values(others).flat();
    expect(errors.filter((it) => !it.includes("Type 'null' is not assignable"))).toEqual([]);
    expect(errors.length).toBeLessThanOrEqual(1);
  });
});

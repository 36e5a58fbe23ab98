import { describe, expect, test } from "vitest";
import { compile, construction, generateFrom } from "../support/compile.js";
import { objectsOf, projects } from "../support/corpus.js";
import { CORPUS, readTree, writeFiles } from "../support/files.js";

const stubsIn = (tree) => Object.keys(tree).filter((path) => /^src\/controllers\/[^.]+\.ts$/.test(path));

// The corpus is not part of this repository.
describe.skipIf(projects.length === 0)("the corpus", () => {
  test.each(projects)("%s compiles on its own", async (project) => {
    const root = await generateFrom([`${CORPUS}/${project}/crds`]);
    expect(stubsIn(readTree(root)).length).toBeGreaterThan(2);
    expect(compile(root)).toEqual({});
  });

  test("compiles together, takes its examples, and refuses mistakes deep inside", async () => {
    const root = await generateFrom(projects.map((project) => `${CORPUS}/${project}/crds`));
    const tree = readTree(root);
    expect(stubsIn(tree)).toHaveLength(120);
    const samples = Object.keys(tree).filter((path) => path.startsWith("samples/"));
    expect(samples).toHaveLength(120);
    expect(samples.filter((path) => tree[path].includes("fill this in"))).toEqual([]);
    const generated = Object.entries(tree).filter(([path]) => path.startsWith("src/generated"));
    expect(generated.reduce((bytes, [, text]) => bytes + Buffer.byteLength(text), 0)).toBeLessThan(5_000_000);

    const examples = (await Promise.all(projects.map((project) => objectsOf(project, "examples")))).flat();
    expect(examples).toHaveLength(344);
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
    // One example holds a null that its schema forbids.
    expect(Object.values(others)).toEqual([[expect.stringContaining("Type 'null' is not assignable")]]);
  });
});

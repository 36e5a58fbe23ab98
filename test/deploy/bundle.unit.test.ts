import { build } from "esbuild";
import { expect, test } from "vitest";
import { bundleOptions, entryOf } from "../../cli/deploy/bundle/bundle.js";
import { loadProject } from "../../generator/project/project.js";
import { scratch } from "../support/files.js";

/** Keeps the file `late` from being read until some other file has led to the built-in kinds. */
function holdingBack(late) {
  return {
    name: "holding-back",
    setup(context) {
      const kindsReached = new Promise((resolve) => {
        context.onLoad({ filter: /kinds\.generated\.js$/ }, () => void resolve());
      });
      context.onLoad({ filter: late }, () => kindsReached);
    },
  };
}

test("a bundle is the same whether the user's code or the runtime is first to import the kinds", async () => {
  const root = scratch({
    "package.json": '{"type":"module"}',
    "kubewright.config.ts": 'export default { name: "shop" }',
    "src/controllers/pod.ts": `import { defineController } from "kubewright"; import { Pod } from "kubewright/kinds";
      export default defineController(Pod, { reconcile() {} });`,
  });
  const project = await loadProject(root);
  const linesWith = async (late) => {
    const options = bundleOptions(root, entryOf(project, project, "runImage"), holdingBack(late));
    return (await build({ ...options, sourcemap: false, packages: "external" })).outputFiles[0].text.split("\n");
  };
  expect(await linesWith(/controllers[\\/]pod\.ts$/)).toEqual(
    await linesWith(/runtime[\\/](index|operator[\\/]main)\.js$/),
  );
});

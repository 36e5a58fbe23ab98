import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { beforeAll, expect, test } from "vitest";
import { bundleUnit } from "../../cli/deploy/bundle/bundle.js";
import { loadProject } from "../../generator/project/project.js";
import { StackMapper } from "../../runtime/operator/stacks.js";
import { scratch } from "../support/files.js";

const CONTROLLER = `import { defineController } from "kubewright";
import { Pod } from "kubewright/kinds";
const stackOf = (work) => { try { work(); } catch (error) { return error.stack; } };
if (process.env.PRINT_STACK) console.log(stackOf(() =>   defineController(Pod, { concurrency: -1, reconcile() {} })));
export default defineController(Pod, { reconcile() {} });`;

let files;
beforeAll(async () => {
  const project = await loadProject(
    scratch({
      "package.json": '{"type":"module"}',
      "kubewright.config.ts": 'export default { name: "shop" }',
      "src/controllers/pod.ts": CONTROLLER,
    }),
  );
  files = await bundleUnit(project, { ...project, name: "pod" });
});

test("an image's program is no larger than that of 0.2.0, and V8 can hold it at one byte a character", () => {
  const all = Buffer.concat([...files.values()]);
  expect(all.length).toBeLessThan(1_198_000);
  expect(gzipSync(all).length).toBeLessThan(269_000);
  expect(all.every((byte) => byte < 128)).toBe(true);
});

test("a stack leads to the user's column, and to the runtime's line", () => {
  const folder = scratch(Object.fromEntries([...files].map(([name, bytes]) => [name, bytes.toString()])));
  const stack = execFileSync(process.execPath, [join(folder, "operator-main.mjs")], { env: { PRINT_STACK: "1" } });
  const frames = new StackMapper().frames({ stack: stack.toString() });
  expect(frames).toContain("src/controllers/pod.ts:4:58");
  expect(frames).toMatch(/defineController \(node_modules\/kubewright\/dist\/runtime\/controller\/\S+\.js:\d+/);
});

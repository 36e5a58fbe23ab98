// PID 1 ignores a signal that has no handler. Any other process dies of it, and then has no exit code.
import { join } from "node:path";
import { Lease } from "kubewright/kinds";
import { describe, expect, test } from "vitest";
import { writeAppFolder } from "../../cli/deploy/bundle/app-folder.js";
import { bundleUnit, nodeArguments } from "../../cli/deploy/bundle/bundle.js";
import { loadProject } from "../../generator/project/project.js";
import { PLAN_VARIABLE } from "../../runtime/operator/uninstall/plan.js";
import { freshNamespace, podEnvironment } from "../support/cluster.js";
import { CLI, scratch } from "../support/files.js";
import { startNode } from "../support/processes.js";

const root = scratch({
  "package.json": '{"type":"module"}',
  "kubewright.config.ts": 'export default { name: "shop" }',
  "node_modules/slow/package.json": '{"type":"module","main":"index.js"}',
  "node_modules/slow/index.js": `if (process.env.EARLY_SIGNAL) process.kill(process.pid, process.env.EARLY_SIGNAL);
    if (process.env.NEVER_LOADS) await new Promise(() => setInterval(() => undefined, 1000));`,
  "src/controllers/pod.ts": `import "slow"; import { defineController } from "kubewright";
    import { Pod } from "kubewright/kinds";
    export default defineController(Pod, { reconcile() {} });`,
});
const project = await loadProject(root);
const built = scratch(Object.fromEntries(await bundleUnit(project, { ...project, name: "pod" })));
const bundled = scratch();
await writeAppFolder(project, bundled);

describe.each([
  ["the image of build", nodeArguments(built)],
  ["the image of the Dockerfile", nodeArguments(bundled)],
  ["kubewright run", [CLI, "run"]],
])("%s", (_, command) => {
  test.each([
    ["SIGTERM while a module is evaluated", { EARLY_SIGNAL: "SIGTERM" }],
    ["SIGINT while a module waits for ever", { EARLY_SIGNAL: "SIGINT", NEVER_LOADS: "yes" }],
  ])("ends cleanly and takes no Lease after %s", async (_, env) => {
    const { client, endpoint, namespace } = await freshNamespace();
    const flags = ["--port", "0", "--host", "127.0.0.1", "--namespaces", namespace];
    const pod = startNode([...command, ...flags], { cwd: root, env: { ...podEnvironment(endpoint), ...env } });
    expect(await pod.exited, pod.output).toBe(0);
    expect((await client.list(Lease, { namespace })).items).toEqual([]);
  });

  test("fails as the pre-delete hook, so that Helm does not go on without its check", async () => {
    const env = { EARLY_SIGNAL: "SIGTERM", NEVER_LOADS: "yes", [PLAN_VARIABLE]: "{}" };
    expect(await startNode(command, { cwd: root, env }).exited).toBe(1);
  });

  // It reads /proc.
  test.runIf(process.platform === "linux")("ends as PID 1 after a SIGTERM that came before any code ran", async () => {
    // Node's own handler leaves SIGTERM without one, and so does this.
    const asAfterSignal = `const none = () => {}; process.on("SIGTERM", none).off("SIGTERM", none);
      Object.defineProperty(process, "pid", { value: 1 });`;
    const preload = join(scratch({ "preload.cjs": asAfterSignal }), "preload.cjs");
    const pod = startNode(["--require", preload, ...command], { cwd: root });
    expect([await pod.exited, pod.output]).toEqual([0, ""]);
  });
});

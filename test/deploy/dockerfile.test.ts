import fs from "node:fs";
import { join } from "node:path";
import { ConfigMap } from "kubewright/kinds";
import { beforeAll, describe, expect, test } from "vitest";
import { nodeArguments } from "../../cli/deploy/bundle/bundle.js";
import { kubeconfigFor } from "../../tooling/control-plane/endpoint.js";
import { freshNamespace, podEnvironment } from "../support/cluster.js";
import { exec, kubewright, mustExec, readTree, scratch, writeFiles } from "../support/files.js";
import { lacks } from "../support/images.js";
import { startNode } from "../support/processes.js";

/** Node-API is stable, so its one function is declared here, and no header is needed. */
const ADDON = `int napi_create_int32(void *env, int value, void **result);
void *napi_register_module_v1(void *env, void *exports) {
  void *answer;
  napi_create_int32(env, 42, &answer);
  return answer;
}`;

const manifest = (fields) => JSON.stringify({ main: "index.js", ...fields });
const PROJECT = {
  "package.json": manifest({
    type: "module",
    dependencies: { kubewright: "*", "fast-db": "*", helpers: "*", "data-only": "*" },
  }),
  "kubewright.config.ts": 'export default { name: "shop" }',
  "greeting.txt": "hello",
  "src/controllers/maps.ts": `import { readFileSync } from "node:fs";
    import db from "fast-db";
    import { defineController } from "kubewright";
    import { ConfigMap } from "kubewright/kinds";
    import { theirConfigMap } from "helpers";
    export default defineController(ConfigMap, {
      name: "maps",
      writes: [ConfigMap],
      async reconcile({ metadata: { name } }, ctx) {
        if (name === "broken") throw new TypeError("broken");
        await ctx.update(ConfigMap, name, (draft) => {
          draft.data = {
            addon: String(db.answer),
            file: readFileSync("greeting.txt", "utf8"),
            oneRuntime: String(theirConfigMap === ConfigMap),
          };
        });
      },
    });`,
  "src/controllers/pods.ts": `import { defineController } from "kubewright";
    import { Pod } from "kubewright/kinds";
    export default defineController(Pod, { name: "pods", reconcile() {} });`,
  "node_modules/fast-db/package.json": manifest({
    dependencies: { finder: "2" },
    optionalDependencies: { "fast-db-here": "*", "fast-db-elsewhere": "*" },
  }),
  "node_modules/fast-db/index.js": 'exports.answer = require(require("finder")("fast-db"));',
  "node_modules/fast-db/node_modules/finder/package.json": manifest(),
  "node_modules/fast-db/node_modules/finder/index.js": 'module.exports = (name) => name + "-here/db.node";',
  "node_modules/fast-db-here/package.json": manifest(),
  "node_modules/fast-db-here/db.c": ADDON,
  "node_modules/helpers/package.json": manifest({ type: "module", peerDependencies: { kubewright: "*" } }),
  "node_modules/helpers/index.js": 'export { ConfigMap as theirConfigMap } from "kubewright/kinds";',
  "node_modules/data-only/package.json": manifest(),
  "node_modules/unused/package.json": manifest(),
};

test.each(["templates/Dockerfile.hbs", ...fs.readdirSync("examples").map((name) => `examples/${name}/Dockerfile`)])(
  "%s starts Node as build's images do",
  (path) => {
    const [, entrypoint] = /^ENTRYPOINT (.*)$/m.exec(fs.readFileSync(path, "utf8"));
    expect(JSON.parse(entrypoint)).toEqual(["node", ...nodeArguments("/app")]);
  },
);

// It compiles a native addon for Linux.
describe.skipIf(lacks("cc") || process.platform !== "linux")("kubewright bundle", () => {
  let app;
  beforeAll(async () => {
    const root = scratch(PROJECT);
    fs.symlinkSync(process.cwd(), join(root, "node_modules/kubewright"));
    await mustExec("cc", ["-shared", "-nostdlib", "-fPIC", "-o", "db.node", "db.c"], {
      cwd: join(root, "node_modules/fast-db-here"),
    });
    app = scratch();
    const bundled = await kubewright(root, ["bundle", app]);
    expect(bundled.code, bundled.stderr).toBe(0);
    fs.copyFileSync(join(root, "greeting.txt"), join(app, "greeting.txt"));
    fs.rmSync(root, { recursive: true });
  });

  const start = ({ namespace }, env, ...flags) =>
    startNode([...nodeArguments(app), "--port", "0", "--host", "127.0.0.1", "--namespaces", namespace, ...flags], {
      cwd: app,
      env,
    });

  test("copies the project's dependencies with what they need, and neither kubewright nor the rest", () => {
    expect(fs.readdirSync(join(app, "node_modules"))).toEqual(["data-only", "fast-db", "fast-db-here", "helpers"]);
  });

  test("in a pod, it runs what KUBEWRIGHT_ONLY names, with its addon, its files and mapped stacks", async () => {
    const { client, endpoint } = await freshNamespace();
    const pod = start(endpoint, { ...podEnvironment(endpoint), KUBEWRIGHT_ONLY: "maps" });
    await pod.prints(/"controllers":"maps"/);
    for (const name of ["a", "broken"]) await client.create(ConfigMap, { metadata: { name } });
    await expect
      .poll(async () => (await client.get(ConfigMap, { name: "a" })).data)
      .toEqual({ addon: "42", file: "hello", oneRuntime: "true" });
    await pod.prints(/src\/controllers\/maps\.ts:10:/);
    pod.child.kill("SIGTERM");
    expect(await pod.exited).toBe(0);
  });

  test.each([
    ["every controller by default", {}, [], "maps,pods"],
    ["--only before its variable", { KUBEWRIGHT_ONLY: "maps" }, ["--only", "pods"], "pods"],
  ])("with a kubeconfig, it runs %s", async (_, env, flags, started) => {
    const { endpoint } = await freshNamespace();
    const kubeconfig = join(scratch({ kubeconfig: kubeconfigFor(endpoint) }), "kubeconfig");
    await start(endpoint, env, "--kubeconfig", kubeconfig, ...flags).prints(new RegExp(`"controllers":"${started}"`));
  });

  test("an unknown controller is named", async () => {
    expect(
      await exec(process.execPath, nodeArguments(app), { cwd: app, env: { KUBEWRIGHT_ONLY: "mpas" } }),
    ).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/no controller .*mpas.* The image has: maps, pods/),
    });
  });
});

test("bundle refuses a folder that holds something, and a package outside the project", async () => {
  const root = scratch({
    "kubewright.config.ts": PROJECT["kubewright.config.ts"],
    "src/controllers/pods.ts": PROJECT["src/controllers/pods.ts"],
  });
  const before = readTree(root);
  expect(await kubewright(root, ["bundle", "."])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(". is not empty"),
  });
  expect(readTree(root)).toEqual(before);

  writeFiles(root, { "package.json": manifest({ dependencies: { re2js: "*" } }) });
  expect(await kubewright(root, ["bundle", "out"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("re2js lies outside the project"),
  });
});

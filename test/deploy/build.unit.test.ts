import fs from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { loadBase } from "../../cli/deploy/image/base-image.js";
import { exec, kubewright, mustExec, readTree, scratch } from "../support/files.js";
import { lacks, tinyBase } from "../support/images.js";

const TSCONFIG = JSON.stringify({
  compilerOptions: { strict: true, module: "NodeNext", skipLibCheck: true, types: [] },
  include: ["src"],
});
const controller = (kind, body = "", imports = "") => `import { defineController } from "kubewright";
  import { ${kind} } from "kubewright/kinds"; ${imports}
  export default defineController(${kind}, { reconcile(object, ctx) { ${body} } });`;

function project(files) {
  return scratch({
    "package.json": '{"type":"module"}',
    "tsconfig.json": TSCONFIG,
    "kubewright.config.ts": 'export default { name: "shop" }',
    ...files,
  });
}

let base;
beforeAll(async () => {
  base = await tinyBase();
});

async function build(cwd, ...flags) {
  const result = await kubewright(cwd, ["build", "--base", base, ...flags]);
  expect(result.code, result.stderr).toBe(0);
  return result.stdout;
}

/** Unpacks an archive's last layer, and gives its folder and gzipped size. */
async function unpackLayer(archive) {
  const folder = scratch();
  await mustExec("tar", ["-xf", archive, "-C", folder]);
  const layer = join(folder, JSON.parse(fs.readFileSync(join(folder, "manifest.json"), "utf8"))[0].Layers.at(-1));
  await mustExec("tar", ["-xzf", layer, "-C", folder]);
  return { app: join(folder, "app"), bytes: fs.statSync(layer).size };
}

describe("two controllers", () => {
  const files = {
    "src/controllers/pod.ts": controller("Pod", 'ctx.log.info("only-in-pod");'),
    "src/controllers/node.ts": controller("Node", 'ctx.log.info("only-in-node");'),
  };
  let root;
  beforeAll(() => {
    root = project(files);
    return build(root);
  });

  test("each image holds only its own code, with a source map and no path of this machine", async () => {
    const tree = readTree((await unpackLayer(join(root, "dist/pod.tar"))).app);
    expect(Object.keys(tree)).toEqual(["operator-main.mjs", "operator-main.mjs.map", "operator.mjs"]);
    expect(tree["operator-main.mjs"]).toContain("only-in-pod");
    expect(JSON.stringify(tree)).not.toMatch(
      new RegExp(`only-in-node|ValidatingWebhook|generator/|/cli/|/tooling/|ts-morph|${process.cwd()}`),
    );
    expect(JSON.parse(tree["operator-main.mjs.map"]).sources).toContain("src/controllers/pod.ts");
  });

  test("a build in another folder gives the same bytes, and --combined gives one image", async () => {
    const elsewhere = join(scratch(), "deeper/still");
    fs.cpSync(project(files), elsewhere, { recursive: true });
    await build(elsewhere, "--only", "pod");
    expect(fs.readFileSync(join(elsewhere, "dist/pod.tar")).equals(fs.readFileSync(join(root, "dist/pod.tar")))).toBe(
      true,
    );
    await build(elsewhere, "--combined");
    expect(fs.readdirSync(join(elsewhere, "dist"))).toEqual(["pod.tar", "shop.tar"]);
    expect(readTree((await unpackLayer(join(elsewhere, "dist/shop.tar"))).app)["operator-main.mjs"]).toMatch(
      /only-in-node[^]*only-in-pod/,
    );
  });

  test.skipIf(lacks("skopeo"))("the archive loads as OCI for both platforms, and as a Docker archive", async () => {
    const archive = join(root, "dist/pod.tar");
    for (const [architecture, transport] of [
      ["amd64", "oci-archive"],
      ["arm64", "oci-archive"],
      ["amd64", "docker-archive"],
    ]) {
      const copy = `oci:${scratch()}:x`;
      await mustExec("skopeo", [
        "--insecure-policy",
        "--override-arch",
        architecture,
        "copy",
        `${transport}:${archive}`,
        copy,
      ]);
      expect(JSON.parse(await mustExec("skopeo", ["inspect", "--config", copy]))).toMatchObject({
        architecture,
        config: {
          Env: ["KEPT=yes"],
          User: "65532",
          Entrypoint: expect.arrayContaining(["/nodejs/bin/node", "/app/operator.mjs"]),
        },
      });
    }
  });
});

test("the WebApp example's layer is under 1 MB, and explains a missing cluster", async () => {
  const out = scratch();
  await build("examples/webapp", "--out", out);
  const { app, bytes } = await unpackLayer(join(out, "webapp.tar"));
  expect(bytes).toBeLessThan(1_000_000);
  const started = await exec(process.execPath, [join(app, "operator.mjs")], {
    env: { KUBECONFIG: "", HOME: out, KUBERNETES_SERVICE_HOST: "" },
  });
  expect(started).toMatchObject({ code: 1, stderr: expect.stringContaining("No cluster is configured") });
});

test.each([
  [
    "a type error",
    { "src/controllers/pod.ts": controller("Pod", "object.spek;") },
    /does not compile:\n.*pod.ts.*spek/,
  ],
  [
    "a native addon",
    {
      "src/controllers/pod.ts": controller("Pod", "open();", 'import { open } from "fast-db";'),
      "node_modules/fast-db/index.js": 'exports.open = () => require("./build/db.node");',
      "node_modules/fast-db/package.json": '{"main":"index.js"}',
      "node_modules/fast-db/index.d.ts": "export function open(): void;",
    },
    /fast-db uses a native addon.*Dockerfile/,
  ],
])("%s stops the build with a clear message", async (_, files, message) => {
  const root = project(files);
  expect(await kubewright(root, ["build", "--base", base])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(message),
  });
  expect(fs.existsSync(join(root, "dist"))).toBe(false);
});

test("a platform that the base lacks is named", async () => {
  await expect(loadBase(base, ".", ["linux/riscv64"])).rejects.toThrow(
    "has no linux/riscv64. It has: linux/amd64, linux/arm64/v8, linux/s390x",
  );
  expect((await loadBase(base, ".", ["linux/s390x"])).map(({ config }) => config.architecture)).toEqual(["s390x"]);
});

import { execFile } from "node:child_process";
import fs from "node:fs";
import { dirname, join, resolve } from "node:path";

export const CLI = resolve("dist/generator/cli/main.js");
export const CORPUS = resolve(process.env.KUBEWRIGHT_CORPUS ?? "../shared/corpus");

/** A new folder inside the checkout, from which `kubewright` and the tools resolve. */
export function scratch(files = {}) {
  fs.mkdirSync(".scratch/tests", { recursive: true });
  const root = fs.mkdtempSync(resolve(".scratch/tests/p"));
  writeFiles(root, files);
  return root;
}

export function writeFiles(root, files) {
  for (const [path, contents] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(root, path)), { recursive: true });
    fs.writeFileSync(join(root, path), contents);
  }
}

export function readTree(root) {
  const paths = fs.readdirSync(root, { recursive: true }).filter((path) => fs.lstatSync(join(root, path)).isFile());
  return Object.fromEntries(paths.sort().map((path) => [path, fs.readFileSync(join(root, path), "utf8")]));
}

/** Never rejects. No child can fall back on this machine's kubeconfig. */
export function exec(program, args, { input, env, ...options } = {}) {
  return new Promise((done) => {
    const settings = { maxBuffer: 2 ** 28, env: { ...process.env, KUBECONFIG: "/nonexistent", ...env }, ...options };
    const child = execFile(program, args, settings, (error, stdout, stderr) =>
      done({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
    child.stdin.on("error", () => undefined).end(input);
  });
}

export const kubewright = (cwd, args, options) => exec(process.execPath, [CLI, ...args], { cwd, ...options });

/** Like `exec`, but a failure throws with the program's output. */
export async function mustExec(program, args, options) {
  const result = await exec(program, args, options);
  if (result.code !== 0) {
    throw new Error(`${program} ${args.join(" ")} gave ${result.code}:\n${result.stdout}${result.stderr}`);
  }
  return result.stdout;
}

export function crd({
  kind = "Thing",
  group = "example.com",
  plural = `${kind.toLowerCase()}s`,
  scope = "Namespaced",
  spec,
  status,
  root,
  version,
} = {}) {
  const properties = {
    spec: spec ?? { type: "object", properties: { size: { type: "integer" } } },
    ...(status && { status }),
  };
  const schema = { openAPIV3Schema: root ?? { type: "object", properties } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope,
      names: { kind, plural },
      versions: [{ name: "v1", served: true, storage: true, schema, ...version }],
    },
  };
}

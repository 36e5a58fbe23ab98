// Installs and builds whatever is missing or older than its sources. It is plain JavaScript, as it must run first.
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
function run(command) {
  // A global install from a git URL must still install this checkout's own tools here.
  const env = { ...process.env, npm_config_global: "false" };
  if (spawnSync(command, { shell: true, stdio: ["ignore", 2, 2], env, windowsHide: true }).status !== 0) {
    process.exit(1);
  }
}
const changed = (path) => fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const newest = (...folders) =>
  Math.max(
    ...folders.flatMap((folder) => [
      changed(folder),
      ...fs.readdirSync(folder, { recursive: true }).map((name) => changed(`${folder}/${name}`)),
    ]),
  );

if (!fs.existsSync("node_modules/typescript")) run("npm ci --include=dev --ignore-scripts");
if (changed("runtime/resource/kinds.generated.ts") < Math.max(newest("scripts"), changed("package-lock.json"))) {
  run("npx --no-install tsx scripts/build-kinds.ts");
}
const stamp = "node_modules/.kubewright-built";
if (!fs.existsSync("dist") || changed(stamp) < newest("runtime", "tooling", "testing", "generator", "cli", "scripts")) {
  fs.rmSync(stamp, { force: true });
  fs.rmSync("dist", { recursive: true, force: true });
  run("npx --no-install tsc -p tsconfig.build.json");
  // Users' own Dockerfiles name this path of the bin.
  fs.mkdirSync("dist/generator/cli");
  fs.writeFileSync("dist/generator/cli/main.js", '#!/usr/bin/env node\nimport "../../cli/main.js";\n', { mode: 0o755 });
  fs.writeFileSync(stamp, "");
}
// The examples import this checkout by its name.
if (!fs.existsSync("node_modules/kubewright")) fs.symlinkSync(process.cwd(), "node_modules/kubewright", "junction");

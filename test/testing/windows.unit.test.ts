import fs from "node:fs";
import { join, resolve } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";
import { mustExec, readTree, scratch } from "../support/files.js";

/** Runs `body` in a Node that takes itself for Windows, and records the options of what it starts. */
async function asWindows(body, env) {
  const script = `
    import childProcess from "node:child_process";
    import { syncBuiltinESMExports } from "node:module";
    const started = [];
    const { spawn } = childProcess;
    childProcess.spawn = (program, args, options) => (started.push(options), spawn(program, args, options));
    syncBuiltinESMExports();
    Object.defineProperty(process, "platform", { value: "win32" });
    const load = (path) => import(${JSON.stringify(resolve("dist"))} + path);
    const result = await (async () => { ${body} })();
    console.log(JSON.stringify({ result, started: started.map(({ windowsHide, detached }) => ({ windowsHide, detached })) }));`;
  return JSON.parse(await mustExec(process.execPath, ["--input-type=module", "-e", script], { env }));
}

test("on Windows, a .cmd credential helper is started through a hidden cmd.exe", async () => {
  const folder = scratch({ "docker-credential-cloud.cmd": "@echo off" });
  const shell = `#!/bin/sh\nread server; echo "$*" > "$0.args"; printf '{"Username":"me","Secret":"%s"}' "$server"`;
  fs.writeFileSync(join(folder, "cmd.exe"), shell, { mode: 0o755 });
  const { result, started } = await asWindows(
    `const { askHelper } = await load("/cli/deploy/image/credential-helper.js");
    return askHelper({ helper: "cloud", server: "a.io", file: "config.json" }, process.env);`,
    { PATH: folder, PATHEXT: ".exe;.cmd", comspec: join(folder, "cmd.exe") },
  );
  expect(result).toEqual({ username: "me", secret: "a.io" });
  expect(fs.readFileSync(join(folder, "cmd.exe.args"), "utf8")).toMatch(/\/c .*docker-credential-cloud.*get/);
  expect(started).toEqual([{ windowsHide: true }]);
});

test("on Windows, the control plane's programs are hidden, and only the watchdog is detached", async () => {
  const { started } = await asWindows(
    `const processes = new (await load("/tooling/control-plane/processes.js")).Processes();
    processes.start("etcd", process.execPath, ["--version"]);
    await processes.stop();`,
    { TEMP: scratch() },
  );
  expect(started).toEqual([
    { windowsHide: true, detached: true },
    { windowsHide: true, detached: false },
  ]);
});

test("every call that starts a process hides its window", () => {
  const calls = ["runtime", "tooling", "testing", "generator", "cli"]
    .flatMap((folder) => Object.entries(readTree(folder)))
    .filter(([, source]) => /(from |import\()"(node:child_process|cross-spawn)"/.test(source))
    .flatMap(([path, source]) => startingCalls(path, source));
  expect(calls.length).toBeGreaterThan(4);
  expect(calls.filter(({ isHidden }) => !isHidden).map(({ place }) => place)).toEqual([]);
});

function startingCalls(path, source) {
  const file = ts.createSourceFile(path, source, ts.ScriptTarget.Latest, true);
  const calls = [];
  (function visit(node) {
    if (
      ts.isCallExpression(node) &&
      /(^|\.)(spawn|spawnSync|fork|execFile|execFileSync)$/.test(node.expression.getText())
    ) {
      // The options may be a constant just above the call.
      const isHidden = (ts.findAncestor(node, (it) => ts.isFunctionDeclaration(it) || ts.isClassElement(it)) ?? node)
        .getText()
        .includes("windowsHide: true");
      calls.push({ place: `${path}: ${node.expression.getText()}`, isHidden });
    }
    ts.forEachChild(node, visit);
  })(file);
  return calls;
}

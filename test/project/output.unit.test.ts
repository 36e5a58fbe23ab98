// A command's exit code stays true when its output goes nowhere.
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { CLI, crd, scratch } from "../support/files.js";

const FILES = {
  "thing.json": JSON.stringify(crd()),
  "other.json": JSON.stringify(crd({ kind: "Other" })),
};

/** With a pipe as `stdout`, its reader has gone before the command writes. */
async function run(cwd, args, stdout = "pipe") {
  const env = { ...process.env, KUBECONFIG: "/nonexistent" };
  const child = spawn(process.execPath, [CLI, ...args], { cwd, env, stdio: ["ignore", stdout, "pipe"] });
  child.stdout?.destroy();
  const [stderr, [code]] = await Promise.all([text(child.stderr), once(child, "close")]);
  return { code, stderr };
}

test("output that cannot be written is an error", async () => {
  const root = scratch({ ...FILES, "out.txt": "" });
  const readOnly = fs.openSync(join(root, "out.txt"), "r");
  onTestFinished(() => fs.closeSync(readOnly));
  expect(await run(root, ["diff", "thing.json", "thing.json"], readOnly)).toEqual({
    code: 1,
    stderr: expect.stringMatching(/^error: Cannot write to standard output: /),
  });
});

test.each([
  ["thing.json", 0],
  ["other.json", 1],
])("a closed pipe leaves the verdict of a finished diff with %s", async (next, code) => {
  expect(await run(scratch(FILES), ["diff", "thing.json", next])).toEqual({ code, stderr: "" });
});

test("a command that a closed pipe cuts short does not report success", async () => {
  const root = scratch({
    ...FILES,
    "kubewright.config.ts": `process.stdout.write("loading\\n");
      await new Promise(() => setInterval(() => undefined, 1000));
      export default { name: "a", crds: ["thing.json"] };`,
  });
  expect(await run(root, ["diff", "thing.json"])).toEqual({ code: 1, stderr: "" });
});

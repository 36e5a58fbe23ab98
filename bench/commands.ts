// Measures whole commands.
import { spawnSync } from "node:child_process";
import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { resolve } from "node:path";
import { Figures, rounds, SCRATCH } from "./figures.js";

export const CLI = resolve("dist/generator/cli/main.js");

/** GNU time also counts the processes that a command starts. */
export function measure(args: readonly string[], cwd: string): { "CPU s": number; "peak RSS MB": number } {
  const env = { ...process.env, KUBECONFIG: "/nonexistent" };
  const { status } = spawnSync(
    "/usr/bin/time",
    ["-f", "%U %S %M", "-o", `${SCRATCH}/time`, process.execPath, ...args],
    { cwd, env, stdio: "ignore" },
  );
  if (status !== 0) console.error(`  (exit code ${status} from ${args.join(" ").slice(0, 100)})`);
  const [user = NaN, system = NaN, kilobytes = NaN] =
    readFileSync(`${SCRATCH}/time`, "utf8").trim().split("\n").at(-1)?.split(" ").map(Number) ?? [];
  return { "CPU s": user + system, "peak RSS MB": kilobytes / 1024 };
}

export function emptied(folder: string): string {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  return folder;
}

export async function compare(title: string, commands: Readonly<Record<string, readonly string[]>>): Promise<void> {
  const figures = new Figures();
  await rounds(Object.entries(commands), ([name, args]) => {
    emptied(`${SCRATCH}/out`);
    figures.add(name, measure(args, process.cwd()));
  });
  figures.print(title, Object.keys(commands)[0] ?? "");
}

import { rmSync } from "node:fs";

export function teardown() {
  rmSync(".scratch/tests", { recursive: true, force: true });
}

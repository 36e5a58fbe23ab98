// `npm run bench [suites...]`. docs/performance.md gives the method.
import { mkdirSync } from "node:fs";
import { SCRATCH } from "./figures.js";
import { generatorSuite, growthSuite } from "./generator.js";
import { childrenSuite, churnSuite, statusSuite } from "./runtime.js";
import { scaleSuite } from "./scale.js";

const SUITES = new Map(
  Object.entries({
    status: statusSuite,
    children: childrenSuite,
    scale: scaleSuite,
    churn: churnSuite,
    generator: generatorSuite,
    growth: growthSuite,
  }),
);

mkdirSync(SCRATCH, { recursive: true });
for (const name of process.argv.length > 2 ? process.argv.slice(2) : SUITES.keys()) {
  const suite = SUITES.get(name);
  if (!suite) throw new Error(`There is no suite "${name}". The suites: ${[...SUITES.keys()].join(", ")}.`);
  console.error(`${name}, on Node ${process.versions.node}:`);
  await suite();
}

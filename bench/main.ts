// `npm run bench [suites...]`. docs/performance.md gives the method.
import { mkdirSync } from "node:fs";
import { bundlesSuite } from "./bundles.js";
import { crowdedSuite, listsSuite, pagesSuite } from "./caches.js";
import { externalsSuite } from "./externals.js";
import { SCRATCH } from "./figures.js";
import { fleetSuite } from "./fleet.js";
import { generatorSuite, growthSuite } from "./generator.js";
import { keyedListsSuite } from "./keyed-lists.js";
import { previewSuite } from "./preview.js";
import { childrenSuite, churnSuite, restartSuite, statusSuite } from "./runtime.js";
import { scaleSuite } from "./scale.js";
import { scaleOutSuite } from "./scale-out.js";
import { smallSuite } from "./small.js";
import { takeoverSuite } from "./takeover.js";
import { validateSuite } from "./validate.js";
import { webhooksSuite } from "./webhooks.js";

const SUITES = new Map(
  Object.entries({
    small: smallSuite,
    status: statusSuite,
    children: childrenSuite,
    crowded: crowdedSuite,
    lists: listsSuite,
    "keyed-lists": keyedListsSuite,
    restart: restartSuite,
    pages: pagesSuite,
    scale: scaleSuite,
    "scale-out": scaleOutSuite,
    churn: churnSuite,
    takeover: takeoverSuite,
    externals: externalsSuite,
    bundles: bundlesSuite,
    fleet: fleetSuite,
    preview: previewSuite,
    webhooks: webhooksSuite,
    generator: generatorSuite,
    growth: growthSuite,
    validate: validateSuite,
  }),
);

mkdirSync(SCRATCH, { recursive: true });
for (const name of process.argv.length > 2 ? process.argv.slice(2) : SUITES.keys()) {
  const suite = SUITES.get(name);
  if (!suite) throw new Error(`There is no suite "${name}". The suites: ${[...SUITES.keys()].join(", ")}.`);
  console.error(`${name}, on Node ${process.versions.node}:`);
  const startedMs = performance.now();
  await suite();
  console.error(`${name} took ${Math.round((performance.now() - startedMs) / 1000)} s.`);
}

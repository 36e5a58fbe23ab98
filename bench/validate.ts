import { readFileSync, writeFileSync } from "node:fs";
import { CLI, compare } from "./commands.js";
import { SCRATCH } from "./figures.js";

/** How the cost of `validate` grows with its input, and what it costs to start. */
export async function validateSuite(): Promise<void> {
  // Every keyword and a CEL rule, with an error in one resource of ten.
  const example = readFileSync("test/fixtures/schema/example.yaml", "utf8");
  const validating = (count: number): string[] => {
    const copies = Array.from({ length: count }, (_, index) =>
      example.replace("even: 4", `even: ${index % 10 ? 4 : 3}`),
    );
    writeFileSync(`${SCRATCH}/${count}.yaml`, copies.join("---\n"));
    return [CLI, "validate", `${SCRATCH}/${count}.yaml`, "--crds", "test/fixtures/schema/crd.yaml"];
  };
  await compare("Ten times the resources", { "10,000": validating(10_000), "1,000": validating(1000) });
  writeFileSync(`${SCRATCH}/empty.js`, "");
  await compare("One small file", {
    validate: [CLI, "validate", "examples/webapp/samples/webapp.yaml", "--crds", "crds/webapp.yaml"],
    "an empty script": [`${SCRATCH}/empty.js`],
    "with a CEL rule": [
      CLI,
      "validate",
      "test/fixtures/schema/example.yaml",
      "--crds",
      "test/fixtures/schema/crd.yaml",
    ],
  });
}

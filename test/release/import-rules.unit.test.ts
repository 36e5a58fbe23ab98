import { resolve } from "node:path";
import { Linter } from "eslint";
import { expect, test } from "vitest";
import imports from "../../scripts/import-rules.js";

const config = {
  files: ["**/*.ts"],
  plugins: { imports },
  rules: { "imports/one-way": "error", "imports/no-circle": "error" },
};

test.each([
  ["runtime/core/new.ts", "../../tooling/manifest/decode.js", ["imports/one-way"]],
  ["cli/dev/new.ts", "../../testing/sandbox.js", ["imports/one-way"]],
  ["runtime/client/paths.ts", "./client.js", ["imports/no-circle"]],
  ["cli/dev/new.ts", "../../runtime/core/json.js", []],
])("%s importing %s breaks %j", (file, imported, rules) => {
  const messages = new Linter().verify(`await import("${imported}");`, config, resolve(file));
  expect(messages.map(({ ruleId }) => ruleId)).toEqual(rules);
});

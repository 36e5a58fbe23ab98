import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import tseslint from "typescript-eslint";

// A folder may import only from those before it.
const layers = [
  ..."core retry resource client events informer cache queue reconcile workloads controller operator manifest testing"
    .split(" ")
    .map((name) => `runtime/${name}`),
  ..."crd emit project deploy dev cli".split(" ").map((name) => `generator/${name}`),
];

const layering = layers.map((layer, index) => {
  const later = layers.slice(index + 1).map((name) => name.split("/")[1]);
  const forbidden = `^([.][.]/)+((runtime|generator)/)?(${[...later, "index[.]js"].join("|")})(/|$)`;
  const message = `${layer} may import only from the layers before it. See docs/architecture.md.`;
  return {
    files: [`${layer}/**`],
    rules: {
      "no-restricted-imports": ["error", { patterns: [{ regex: forbidden, message }] }],
      "no-restricted-syntax": [
        "error",
        { selector: `ImportExpression[source.value=/${forbidden.replaceAll("/", "\\u002F")}/]`, message },
      ],
    },
  };
});

export default defineConfig(
  { ignores: ["**/dist", ".scratch", "**/.kubewright", "**/src/generated", "**/*.generated.ts", "test/fixtures"] },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    languageOptions: { globals: { console: "readonly", process: "readonly", setTimeout: "readonly", URL: "readonly" } },
    rules: { "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true, argsIgnorePattern: "^_" }] },
  },
  {
    files: ["runtime/**", "generator/**", "scripts/*.ts"],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true, argsIgnorePattern: "^_" }],
      // An abort reason or a user's throw is passed on as it came.
      "@typescript-eslint/prefer-promise-reject-errors": "off",
    },
  },
  layering,
);

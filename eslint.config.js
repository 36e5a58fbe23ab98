import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import tseslint from "typescript-eslint";
import importRules from "./scripts/import-rules.js";

const SOURCE = ["runtime/**", "tooling/**", "testing/**", "generator/**", "cli/**"];

export default defineConfig(
  { ignores: ["**/dist", ".scratch", "**/.kubewright", "**/src/generated", "**/*.generated.ts", "test/fixtures"] },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    languageOptions: { globals: { console: "readonly", process: "readonly", setTimeout: "readonly", URL: "readonly" } },
    rules: {
      "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true, argsIgnorePattern: "^_" }],
      // No assignment or side effect hides in an expression.
      "no-sequences": ["error", { allowInParentheses: false }],
      "no-return-assign": ["error", "always"],
      "no-cond-assign": ["error", "always"],
      "no-multi-assign": "error",
      curly: ["error", "multi-line"],
    },
  },
  {
    files: [...SOURCE, "scripts/*.ts"],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { project: "./tsconfig.json" } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true, argsIgnorePattern: "^_" }],
      // An abort reason or a user's throw is passed on as it came.
      "@typescript-eslint/prefer-promise-reject-errors": "off",
    },
  },
  {
    files: SOURCE,
    plugins: { imports: importRules },
    rules: { "imports/one-way": "error", "imports/no-circle": "error" },
  },
);

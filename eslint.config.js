import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import tseslint from "typescript-eslint";

// A folder may import only from those before it.
const layers = [
  ..."core retry resource schema client events informer cache queue reconcile workloads controller operator tracing webhooks manifest testing"
    .split(" ")
    .map((name) => `runtime/${name}`),
  ..."crd validate diff migrate emit project add deploy preview explain dev cli"
    .split(" ")
    .map((name) => `generator/${name}`),
];

// The same holds inside runtime/controller, where finalize/ and its own files come last.
const controllerParts = ["define", "records", "children", "tracking", "run"];

/** Keeps the files of `folder` from importing any path that matches one of `patterns`. */
function forbid(folder, patterns) {
  const forbidden = patterns.join("|");
  const message = `${folder} may import only from the layers before it. See docs/architecture.md.`;
  return {
    files: [folder.endsWith("*") ? folder : `${folder}/**`],
    rules: {
      "no-restricted-imports": ["error", { patterns: [{ regex: forbidden, message }] }],
      "no-restricted-syntax": [
        "error",
        { selector: `ImportExpression[source.value=/${forbidden.replaceAll("/", "\\u002F")}/]`, message },
      ],
    },
  };
}

function layersAfter(layer) {
  const later = layers.slice(layers.indexOf(layer) + 1).map((name) => name.split("/")[1]);
  return `^([.][.]/)+((runtime|generator)/)?(${[...later, "index[.]js"].join("|")})(/|$)`;
}

const layering = [
  ...layers.map((layer) => forbid(layer, [layersAfter(layer)])),
  ...controllerParts.flatMap((part, index) => {
    const later = [...controllerParts.slice(index + 1).map((name) => `${name}/`), "finalize/", "[^/]+$"].join("|");
    const atDepth = (folder, up) => forbid(folder, [layersAfter("runtime/controller"), `^${up}(${later})`]);
    // In a folder of the part, the way up is one step longer.
    return [
      atDepth(`runtime/controller/${part}`, "[.][.]/"),
      atDepth(`runtime/controller/${part}/*/*`, "[.][.]/[.][.]/"),
    ];
  }),
];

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
    files: ["runtime/**", "generator/**", "scripts/*.ts"],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { project: "./tsconfig.json" } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true, argsIgnorePattern: "^_" }],
      // An abort reason or a user's throw is passed on as it came.
      "@typescript-eslint/prefer-promise-reject-errors": "off",
    },
  },
  layering,
);

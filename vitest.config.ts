import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const source = (path: string) => fileURLToPath(new URL(`runtime/${path}.ts`, import.meta.url));

export default defineConfig({
  resolve: {
    alias: [
      { find: /^kubewright$/, replacement: source("index") },
      { find: "kubewright/kinds", replacement: source("resource/kinds.generated") },
      { find: "kubewright/workloads", replacement: source("workloads/index") },
      { find: "kubewright/testing", replacement: source("testing/index") },
      { find: "kubewright/codegen/v1", replacement: source("codegen-v1") },
    ],
  },
  test: {
    include: ["test/**/*.test.ts", "examples/*/src/**/*.test.ts"],
    exclude: ["**/node_modules/**", "test/fixtures/**"],
    globalSetup: "test/support/global-setup.ts",
    testTimeout: 180_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 30_000, interval: 20 } },
    maxWorkers: 3,
  },
});

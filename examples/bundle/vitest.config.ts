import { defineConfig } from "vitest/config";

export default defineConfig({
  test: { globalSetup: "vitest.setup.ts", include: ["src/**/*.test.ts"], testTimeout: 300_000 },
});

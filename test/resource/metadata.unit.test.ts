import { expect, test } from "vitest";
import { compareVersions } from "../../runtime/resource/metadata.js";

test("versions are ordered beyond 64 bits, and only when decimal", () => {
  expect(compareVersions("9", "10")).toBeLessThan(0);
  expect(
    compareVersions("340282366920938463463374607431768211455", "340282366920938463463374607431768211454"),
  ).toBeGreaterThan(0);
  expect([compareVersions("a", "a"), compareVersions("a", "b")]).toEqual([0, NaN]);
});

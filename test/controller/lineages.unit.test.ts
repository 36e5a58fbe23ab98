import { expect, test } from "vitest";
import { Lineages } from "../../runtime/controller/tracking/lineages.js";

test("a status write is traced back round a ring of 128 resources", () => {
  const lineages = new Lineages();
  for (let n = 0; n < 128; n++) lineages.wroteStatus(`r${n}`, "1", lineages.of(`r${n - 1}`, "1"));
  expect(lineages.of("r127", "1")).toContain("r0");
});

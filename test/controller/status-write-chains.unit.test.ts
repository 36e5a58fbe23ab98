import { expect, test } from "vitest";
import { StatusWriteChains } from "../../runtime/controller/tracking/status-write-chains.js";

test("a status write is traced back round a ring of 128 resources", () => {
  const statusWriteChains = new StatusWriteChains();
  for (let n = 0; n < 128; n++) statusWriteChains.wroteStatus(`r${n}`, "1", statusWriteChains.of(`r${n - 1}`, "1"));
  expect(statusWriteChains.of("r127", "1")).toContain("r0");
});

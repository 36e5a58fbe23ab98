import { expect, test } from "vitest";
import { previewLines } from "../../cli/preview/report.js";

const waiting = (name, message) => ({
  resource: `Database shop/${name}`,
  outcome: { is: "waits", reason: "RollingOut", message },
  changes: [],
  actions: [],
  outside: [],
  caveats: [],
});

test("runs whose reasons differ only in the resource's name are told once", () => {
  const names = ["a", "s", "orders", "stock"];
  const runs = names.map((name) => waiting(name, `StatefulSet ${name}-main: it has not started`));
  expect(previewLines([...runs, waiting("odd", "Secret key does not exist")]).map(({ text }) => text)).toEqual([
    "Would wait:",
    "  Database shop/a, Database shop/s, Database shop/orders and 1 more: StatefulSet a-main: it has not started (for the first; the others are alike)",
    "  Database shop/odd: Secret key does not exist",
    "",
    "5 resources: no changes. 5 would wait.",
  ]);
});

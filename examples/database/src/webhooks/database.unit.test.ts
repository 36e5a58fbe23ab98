import { admit } from "kubewright/testing";
import { expect, test } from "vitest";
import { Database } from "../generated/db.kubewright.dev/v2/index.js";
import webhook from "./database.js";

const orders = (storage: string, spec: object = {}) =>
  new Database({ metadata: { name: "orders" }, spec: { image: "engine", storage, ...spec } });

test("a new database's log gets a tenth of its storage, unless it says otherwise", async () => {
  expect((await admit(webhook, orders("10Gi"))).object.spec.parameters).toEqual({ max_log_size: "1024MB" });
  const parameters = { max_log_size: "5MB" };
  expect((await admit(webhook, orders("10Gi", { parameters }))).object.spec.parameters).toEqual(parameters);
});

test("one that exists gets no new parameter", async () => {
  expect((await admit(webhook, orders("20Gi"), { old: orders("10Gi") })).object.spec.parameters).toBeUndefined();
});

test.each(["10 GB", "0", "-1Gi"])("storage of %s is refused", async (storage) => {
  const { errors } = await admit(webhook, orders(storage));
  expect(errors).toEqual(["spec.storage: Write a quantity above zero, such as 10Gi."]);
});

test("storage may only grow", async () => {
  const old = orders("10Gi");
  expect((await admit(webhook, orders("10240Mi"), { old })).errors).toEqual([]);
  expect((await admit(webhook, orders("10G"), { old })).errors).toEqual([
    "spec.storage: It can only grow, and is 10Gi now.",
  ]);
});

test("a single instance is allowed, with a warning", async () => {
  const { allowed, warnings } = await admit(webhook, orders("1Gi", { instances: 1 }));
  expect(allowed).toBe(true);
  expect(warnings).toEqual([expect.stringContaining("no replica")]);
});

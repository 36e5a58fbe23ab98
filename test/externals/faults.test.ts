// A fault at every write and every outside call of a create, an update and a delete.
import { defineController } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { checkConvergence } from "kubewright/testing";
import { expect, test } from "vitest";
import { Widget } from "../support/kinds.js";
import { merge } from "../support/operators.js";
import { startProvider, SURE_WAYS } from "../support/provider.js";
import { bucketsOptions, specOf } from "./shop.js";

const create = ({ client }) => client.create(Widget, { metadata: { name: "a" }, spec: specOf({ name: "orders" }) });
const scenario = {
  create,
  change: ({ client }) => merge(client, Widget, "a", { spec: specOf({ name: "orders", size: 2 }) }),
  delete: ({ client }) => client.delete(Widget, { name: "a" }),
};
const controllersOf = (Bucket) => [defineController(Widget, bucketsOptions(Bucket))];

/** The faults of an update take minutes under each way, so by default only one way has that step. */
const scenarioFor = (foundBy) =>
  foundBy === "id" || process.env.KUBEWRIGHT_ALL_FAULTS ? scenario : { create, delete: scenario.delete };

// Each spends most of its time waiting for retries, and has a provider of its own.
test.concurrent.for(SURE_WAYS)(
  "found by %s, nothing is doubled or left",
  { timeout: 900_000 },
  async ([foundBy, way], { onTestFinished }) => {
    const { provider, Bucket } = await startProvider(foundBy, { ...way, appearsWithinMs: 500 }, onTestFinished);
    const invariant = (_, step) => expect(provider.names).toEqual(step === "delete" ? [] : ["orders"]);
    const steps = scenarioFor(foundBy);
    const { injected } = await checkConvergence({ controllers: controllersOf(Bucket), scenario: steps, invariant });
    const calls = Object.keys(steps).map((step) => `${step}/${step === "change" ? "update" : step}:outside/bucket#1`);
    const kills = calls.flatMap((call) => [`crash-before@${call}`, `crash-after@${call}`]);
    expect(injected).toEqual(expect.arrayContaining([...kills, "crash-before@create/find:outside/bucket#1"]));
  },
);

const AFTER_CREATE = "crash-after@create/create:outside/bucket#1";

test("a create that is not repeatable, though its external says so, fails the check", async () => {
  const { provider, Bucket } = await startProvider("id", { repeatable: true });
  provider.trouble = (_, body) => void delete body.token;
  await expect(
    checkConvergence({ controllers: controllersOf(Bucket), scenario: { create }, replay: AFTER_CREATE }),
  ).rejects.toThrow("bucket orders was made twice");
});

test("a thing that is in no record, and one that cannot be deleted, fail the check", async () => {
  const { provider, Bucket } = await startProvider("mark");
  const check = (steps) => checkConvergence({ controllers: controllersOf(Bucket), scenario: { create, ...steps } });
  const lose = ({ client, recordsNamespace: namespace }) => client.deleteAll(ConfigMap, { namespace });
  await expect(check({ lose })).rejects.toThrow("bucket orders is left behind");
  provider.drop("orders");
  provider.trouble = (method) => method === "DELETE" && "refuse";
  await expect(check()).rejects.toThrow("is stuck on the finalizer");
});

test("where a create cannot be repeated, waiting for a person passes the check", async () => {
  const { Bucket } = await startProvider("id");
  const report = await checkConvergence({ controllers: controllersOf(Bucket), scenario, replay: AFTER_CREATE });
  expect(report.injected).toEqual([AFTER_CREATE]);
});

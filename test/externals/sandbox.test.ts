// A sandbox's records go with it, so its outside things must go first.
import { withSandbox } from "kubewright/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { startProvider } from "../support/provider.js";
import { runWidgets } from "../support/sandbox.js";
import { bucketsOptions, specOf } from "./shop.js";

async function closeAfter(last, options) {
  const { provider, Bucket } = await startProvider("key");
  const warn = vi.spyOn(console, "warn").mockImplementation(() => undefined);
  onTestFinished(() => warn.mockRestore());
  const failure = await withSandbox(async (sandbox) => {
    const widgets = await runWidgets(sandbox, bucketsOptions(Bucket));
    await widgets.create("a", specOf({ name: "orders" }, { name: "logs", as: "logs", onDelete: "keep" }));
    await expect.poll(widgets.ready).toMatchObject({ status: "True" });
    await last({ widgets, provider });
  }, options).catch(({ message }) => message);
  return { left: provider.names, warnings: warn.mock.calls.flat(), failure };
}

test.each([
  ["passes", () => undefined, undefined],
  ["has stopped its controller", ({ widgets }) => widgets.stop(), undefined],
  ["fails", () => Promise.reject(new Error("wrong")), "wrong"],
])("a test that %s leaves only the things that are to be kept", async (_, last, failure) => {
  expect(await closeAfter(last)).toEqual({ left: ["logs"], warnings: [], failure });
});

test("a thing that cannot be deleted is named", async () => {
  const refuse = ({ provider }) => Object.assign(provider, { trouble: (method) => method === "DELETE" && "refuse" });
  const { warnings } = await closeAfter(refuse, { timeoutMs: 1500 });
  expect(warnings).toEqual([
    expect.stringMatching(/were not deleted.*\n {2}bucket orders \(b1\), of Widget test-\w+\/a$/),
  ]);
});

import { findCondition } from "kubewright";
import { ConfigMap } from "kubewright/kinds";
import { checkConvergence, checkSpecs, withSandbox } from "kubewright/testing";
import { expect, test } from "vitest";
import { records } from "../dns.js";
import { WebApp } from "../generated/example.kubewright.dev/v1/index.js";
import controller from "./webapp.js";

const shop = new WebApp({ metadata: { name: "shop" }, spec: { image: "nginx", configName: "settings" } });
const settings = new ConfigMap({ metadata: { name: "settings" }, data: { GREETING: "hello" } });

test("waits for its ConfigMap, then becomes ready", () =>
  withSandbox(async (sandbox) => {
    const ready = async () => findCondition(await sandbox.client.get(WebApp, { name: "shop" }), "Ready");
    await sandbox.run(controller);
    await sandbox.client.create(WebApp, shop);
    await sandbox.settle();
    expect(await ready()).toMatchObject({ status: "False", message: expect.stringContaining("settings") });

    await sandbox.client.create(ConfigMap, settings);
    await sandbox.settle();
    expect(await ready()).toMatchObject({ status: "True" });
  }));

test("converges whatever goes wrong", () =>
  checkConvergence({
    controllers: [controller],
    scenario: {
      async create({ client }) {
        await client.create(ConfigMap, settings);
        await client.create(WebApp, shop);
      },
      change: ({ client }) =>
        client.update(WebApp, { name: "shop" }, (app) => {
          app.spec.image = "caddy";
        }),
      delete: ({ client }) => client.delete(WebApp, { name: "shop" }),
    },
    invariant: ({ namespace }, step) => expect(records.has(`shop.${namespace}`)).toBe(step !== "delete"),
    concurrency: 4, // each run has records of its own
  }));

test("ends the same by any way", () => checkSpecs({ controllers: [controller], sample: [shop, settings], cases: 2 }));

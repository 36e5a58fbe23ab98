import { defineController, startOperator } from "kubewright";
import { expect, test } from "vitest";
import { freePort } from "../../tooling/control-plane/control-plane.js";
import { ManualClock } from "../support/clock.js";
import { freshNamespace, recordingLogger } from "../support/cluster.js";

test("/readyz says what is failing, and a cache that never syncs fails the start by name", async () => {
  const clock = new ManualClock();
  const { client } = await freshNamespace(undefined, { clock });
  const controllers = [
    defineController(
      { apiVersion: "absent.io/v1", kind: "Ghost", plural: "ghosts", scope: "Cluster" },
      { reconcile: () => undefined },
    ),
  ];
  const port = await freePort();
  const starting = startOperator({ controllers, client, port, host: "127.0.0.1", logger: recordingLogger() });
  const failing = expect(starting).rejects.toThrow(/did not sync within 120 s.*ghosts.absent.io.*Install its CRD/);
  const probe = (path) =>
    fetch(`http://127.0.0.1:${port}${path}`).then(async (response) => `${response.status} ${await response.text()}`);
  await expect.poll(() => probe("/readyz")).toMatch(/^503 Cannot list and watch ghosts.absent.io/);
  expect(await probe("/healthz")).toBe("200 ok\n");
  clock.advance(120_000);
  await failing;
  await expect(probe("/healthz")).rejects.toThrow();
});

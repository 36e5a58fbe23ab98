import { expect, test } from "vitest";
import { kubectl } from "../support/cluster.js";
import { CLI, writeFiles } from "../support/files.js";
import { startNode } from "../support/processes.js";
import { webhookProject } from "../support/webhook-project.js";

test("when its conversion is removed, a CRD stops naming the converter", async () => {
  const root = await webhookProject();
  const dev = startNode([CLI, "dev"], { cwd: root });
  try {
    await dev.prints(/Running webapp, webhooks/);
    const [, kubeconfig] = /Kubeconfig: (.*)/.exec(dev.output);
    const args = ["get", "crd", "webapps.example.kubewright.dev", "-o", "jsonpath={.spec.conversion.strategy}"];
    const strategy = async () => (await kubectl(args, {}, kubeconfig)).stdout;
    expect(await strategy()).toBe("Webhook");
    dev.output = "";
    writeFiles(root, { "src/webhooks/conversion.ts": "" });
    await dev.prints(/Running webapp, webhooks/);
    expect(await strategy()).toBe("None");
  } finally {
    dev.child.kill("SIGINT");
    await dev.exited;
  }
});

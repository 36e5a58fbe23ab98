import fs from "node:fs";
import { expect, test } from "vitest";
import { sharedCluster } from "../../tooling/control-plane/cluster.js";
import { isAlive, startNode } from "../support/processes.js";

test("a killed test run leaves no process and no file behind", async () => {
  const script = `import { startTestCluster } from "kubewright/testing";
    const { processes, endpoint } = (await startTestCluster()).controlPlane;
    console.log(JSON.stringify({ pids: processes.pids, folder: processes.folder, token: endpoint.token }));
    setInterval(() => {}, 1000);`;
  const run = startNode(["--input-type=module", "-e", script], { detached: true });
  await run.prints(/pids.*\n/);
  const { pids, folder, token } = JSON.parse(run.output);
  expect(pids.filter(isAlive)).toHaveLength(4);
  expect(token).not.toBe(sharedCluster().endpoint.token);

  process.kill(-run.child.pid, "SIGKILL");
  await expect.poll(() => pids.filter(isAlive)).toEqual([]);
  expect(fs.existsSync(folder)).toBe(false);
});

import { writeFileSync } from "node:fs";
import { kubeconfigFor } from "../tooling/control-plane/endpoint.js";
import { CLI, measure } from "./commands.js";
import { Contestant, OURS } from "./contestants.js";
import { Figures, rounds, SCRATCH } from "./figures.js";
import { Items, withBareCluster } from "./items.js";

const OWNERS = 1000;

/** The same work twice: first as a preview, and then for real. */
export function previewSuite(): Promise<void> {
  return withBareCluster(async (cluster) => {
    const figures = new Figures();
    await rounds([OURS], async () => {
      const items = await new Items(cluster).open(OWNERS);
      const kubeconfig = `${SCRATCH}/preview-kubeconfig`;
      writeFileSync(kubeconfig, kubeconfigFor(items.endpoint));
      const where = ["--kubeconfig", kubeconfig, "--context", "kubewright", "--namespace", items.endpoint.namespace];
      figures.add("preview", measure([CLI, "preview", "--only", "children", ...where], "bench/operator"));
      const contestant = await Contestant.start(OURS, "children", items.endpoint);
      await items.untilStamped(contestant.stamp, OWNERS);
      figures.add("running", contestant.usage());
      await contestant.stop();
      await items.close();
    });
    figures.print("1,000 owners with two children each", "preview");
  });
}

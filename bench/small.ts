import { execFileSync } from "node:child_process";
import { sleep } from "../runtime/core/clock.js";
import { chosen, Contestant, GO, OURS } from "./contestants.js";
import { Figures, rounds } from "./figures.js";
import { Items, withBareCluster } from "./items.js";

const OWNERS = 20;
const IDLE_MS = 600_000;
const EMPTY = "empty Node";

function emptyNodeRssMb(): number {
  const script = "setTimeout(() => process.stdout.write(`${process.resourceUsage().maxRSS / 1024}`), 100)";
  // A process inherits the peak of the one that forked it, so a shell stands between.
  return Number(execFileSync("sh", ["-c", '"$0" -e "$1"; exit', process.execPath, script]));
}

/** The contestants of all rounds start one after another, and then idle side by side, each in its own namespace. */
export function smallSuite(): Promise<void> {
  return withBareCluster(async (cluster) => {
    const figures = new Figures();
    const idling: Promise<void>[] = [];
    await rounds(chosen([OURS, GO]), async (name) => {
      const items = await new Items(cluster).open(OWNERS);
      const contestant = await Contestant.start(name, "small", items.endpoint, { leaderElection: true });
      await items.untilStamped(contestant.stamp, OWNERS);
      await items.close();
      const startCpu = contestant.usage()["CPU s"];
      if (name === OURS) figures.add(EMPTY, { "peak RSS MB": emptyNodeRssMb() });
      const finish = (): Promise<void> => {
        const { "CPU s": cpu, ...peak } = contestant.usage();
        figures.add(name, { ...peak, "CPU until ready s": startCpu, "idle CPU s": cpu - startCpu });
        return contestant.stop();
      };
      idling.push(sleep(IDLE_MS).then(finish));
    });
    await Promise.all(idling);
    figures.print("20 owners of a Deployment and a Service, then ten idle minutes", OURS);
  });
}

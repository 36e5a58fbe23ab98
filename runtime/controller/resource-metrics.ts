import type { Cache } from "../cache/cluster.js";
import type { Client } from "../client/client.js";
import { valueAt } from "../core/json.js";
import { findCondition } from "../resource/conditions.js";
import { refOf } from "../resource/metadata.js";
import type { Definition } from "./define/definition.js";
import type { ResourceStates } from "./tracking/resource-state.js";

/** They are counted at a scrape, so a run pays nothing. Returns the function that drops the gauges. */
export function reportResources(
  { name: controller, readyCondition }: Definition,
  resources: Cache,
  states: ResourceStates,
  { metrics, clock }: Client,
): () => void {
  const readyOf = (key: string, type: string): unknown => {
    const object = resources.covers(refOf(key).namespace) ? resources.peek(refOf(key)) : undefined;
    if (!object) return undefined;
    const condition = findCondition({ status: undefined, ...object }, type);
    const status = condition?.status ?? "Unknown";
    const observedGeneration = valueAt(condition, ["observedGeneration"]) ?? object.metadata.generation;
    // A condition about an earlier spec says nothing of this one.
    return observedGeneration === object.metadata.generation ? status : "Unknown";
  };
  const byState = (type: string): (() => void)[] =>
    ["True", "False", "Unknown"].map((ready) =>
      metrics.gauge("kubewright_resources", "Resources, by their ready condition.", { controller, ready }, () =>
        states.count(({ key }) => readyOf(key, type) === ready),
      ),
    );
  const drops = [
    ...(readyCondition === undefined ? [] : byState(readyCondition)),
    metrics.gauge(
      "kubewright_resources_slowed",
      "Resources whose runs are held back, as they loop.",
      { controller },
      () => states.count((state) => state.isSlowed(clock.elapsedMs())),
    ),
  ];
  return () => drops.forEach((drop) => drop());
}

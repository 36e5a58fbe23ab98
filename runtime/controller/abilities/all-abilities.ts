import type { Ability } from "./ability.js";
import { externals } from "./externals.js";
import { inventory } from "./inventory.js";
import { pods } from "./pods.js";
import { remote } from "./remote.js";
import { workloads } from "./workloads.js";

export const ABILITIES: readonly Ability[] = [externals, inventory, pods, remote, workloads];

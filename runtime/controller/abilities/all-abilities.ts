import type { Ability } from "./ability.js";
import { externals } from "./externals.js";
import { pods } from "./pods.js";
import { workloads } from "./workloads.js";

export const ABILITIES: readonly Ability[] = [externals, pods, workloads];

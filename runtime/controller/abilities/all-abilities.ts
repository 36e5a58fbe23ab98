import type { Ability } from "./ability.js";
import { pods } from "./pods.js";
import { workloads } from "./workloads.js";

export const ABILITIES: readonly Ability[] = [pods, workloads];

import type { Controller } from "./definition.js";

/** Every finalizer that the controller removes: the one it adds, and those it has retired. */
export function finalizersOf({ finalizer, retiredFinalizers }: Controller["definition"]): string[] {
  return [finalizer ?? [], retiredFinalizers].flat();
}

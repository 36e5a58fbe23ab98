import type { Disowned } from "./managed-fields.js";
import type { Rewrite } from "./rewrite.js";

const MAX_FAILURES_KEPT = 10;
/** Past this, the cause is not in the objects. */
const MAX_FAILURES_IN_A_ROW = 25;

/** What became of a CRD's objects. Its size does not grow with their number. */
export class Tally {
  rewritten = 0;
  cleaned = 0;
  deleted = 0;
  failed = 0;
  readonly firstFailures: string[] = [];
  /** Other served versions that `managedFields` still name. */
  readonly otherApiVersions = new Set<string>();
  gaveUp = false;
  #failuresInARow = 0;
  readonly #disowned = new Set<string>();

  get seen(): number {
    return this.rewritten + this.deleted + this.failed;
  }

  /** Gives the fields that have lost their owner, unless an earlier object had the same. */
  add(result: Rewrite): Disowned[] {
    this.#failuresInARow = 0;
    if (result.outcome === "deleted") {
      this.deleted++;
      return [];
    }
    this.rewritten++;
    if (result.wasCleaned) this.cleaned++;
    for (const apiVersion of result.otherApiVersions) this.otherApiVersions.add(apiVersion);
    const byKey = new Map(result.disowned.map((it) => [JSON.stringify([it.manager, it.path]), it]));
    const fresh = [...byKey].filter(([key]) => !this.#disowned.has(key));
    for (const [key] of fresh) this.#disowned.add(key);
    return fresh.map(([, it]) => it);
  }

  addFailure(message: string): void {
    this.failed++;
    this.#failuresInARow++;
    if (this.#failuresInARow >= MAX_FAILURES_IN_A_ROW) this.gaveUp = true;
    if (this.firstFailures.length < MAX_FAILURES_KEPT) this.firstFailures.push(message);
  }
}

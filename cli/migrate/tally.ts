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
  /** The paths that lost their owner, by manager. */
  readonly disowned = new Map<string, Set<string>>();
  /** Other served versions that `managedFields` still name. */
  readonly otherApiVersions = new Set<string>();
  gaveUp = false;
  #failuresInARow = 0;

  get seen(): number {
    return this.rewritten + this.deleted + this.failed;
  }

  add(result: Rewrite): void {
    this.#failuresInARow = 0;
    if (result.outcome === "deleted") {
      this.deleted++;
      return;
    }
    this.rewritten++;
    if (result.wasCleaned) this.cleaned++;
    for (const apiVersion of result.otherApiVersions) this.otherApiVersions.add(apiVersion);
    for (const { manager, path } of result.disowned) {
      this.disowned.set(manager, (this.disowned.get(manager) ?? new Set<string>()).add(path));
    }
  }

  addFailure(message: string): void {
    this.failed++;
    this.#failuresInARow++;
    if (this.#failuresInARow >= MAX_FAILURES_IN_A_ROW) this.gaveUp = true;
    if (this.firstFailures.length < MAX_FAILURES_KEPT) this.firstFailures.push(message);
  }
}

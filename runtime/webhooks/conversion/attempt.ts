// One attempt to put saved values back into a converted object: the changes that it made, and what it had to lose.
import type { Path } from "../../schema/schema.js";
import type { Loss } from "./losses.js";

export interface Change {
  /** In the converted object, before any change. */
  readonly path: Path;
  /**
   * - `data`: the written version cannot show it, so leaving it out is a loss.
   * - `form`: it only rewords what that version shows, or depends on it. It gives way to a client's edit.
   * - `order`: the order of a list's items. It gives way too.
   */
  readonly kind: "data" | "form" | "order";
  /** Tells apart the hidden items of one list. */
  readonly rank?: number;
  /** The annotations that hold it. */
  readonly saved: readonly Loss[];
}

/** Saved data that a client's edit leaves no place for. */
export interface Conflict {
  readonly path: Path;
  readonly saved: readonly Loss[];
}

/** It is the same in every attempt on one object. */
export function idOf({ path, kind, rank }: Change): string {
  return JSON.stringify([path, kind, rank]);
}

export class Attempt {
  readonly #omitted: ReadonlySet<string>;
  readonly #changes: Change[] = [];
  readonly #conflicts: Conflict[] = [];

  /** It leaves out the changes with these ids. */
  constructor(omitted: ReadonlySet<string>) {
    this.#omitted = omitted;
  }

  get changes(): readonly Change[] {
    return this.#changes;
  }

  get conflicts(): readonly Conflict[] {
    return this.#conflicts;
  }

  /** Whether to make the change. */
  propose(change: Change): boolean {
    const isMade = this.#omitted.size === 0 || !this.#omitted.has(idOf(change));
    if (isMade) this.#changes.push(change);
    else if (change.kind === "data") this.lose(change);
    return isMade;
  }

  lose({ path, saved }: Conflict): void {
    this.#conflicts.push({ path, saved });
  }
}

import { giveUp } from "./failures.js";

// A step is about one unit of the server's cost, and these are its limits. So we give up near where it refuses.
const STEPS_PER_RULE = 1_000_000;
const STEPS_PER_RESOURCE = 10_000_000;
const CHARACTERS_PER_STEP = 10;

/** Bounds the work on one resource. Whatever loops or allocates pays first. */
export class Budget {
  #spent = 0;
  #limit = STEPS_PER_RULE;

  startRule(): void {
    this.#limit = Math.min(this.#spent + STEPS_PER_RULE, STEPS_PER_RESOURCE);
  }

  spend(steps: number): void {
    // Work that is refused is not done, so it takes no more from later rules than this rule's share.
    this.#spent = Math.min(this.#spent + steps, this.#limit);
    if (this.#spent === this.#limit) giveUp("it takes too many steps");
  }

  spendOnText(length: number): void {
    this.spend(length / CHARACTERS_PER_STEP);
  }
}

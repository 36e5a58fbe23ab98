// Looks for a sample with no errors. It always goes on from the most promising draft, with each edit for one error.
import type { JsonObject } from "../../../runtime/core/json.js";
import { checkResource, isError } from "../../../runtime/schema/check-resource.js";
import type { VersionSchema } from "../../../runtime/schema/crd.js";
import type { Problem } from "../../../runtime/schema/problem.js";
import type { ObjectSchema } from "../model.js";
import { type Edit, edited, editsFor } from "./edits.js";

export interface Draft {
  readonly object: JsonObject;
  readonly problems: readonly Problem[];
  /** What made it from the first draft. */
  readonly edits: readonly Edit[];
}

/** A draft costs the length of its JSON, and this much more. */
const COST_PER_DRAFT = 500;
/** A rule that was not checked may have taken all of CEL's steps. */
const COST_PER_DOUBT = 20_000;
const BUDGET = 3_000_000;

function isSound({ problems }: Draft): boolean {
  return !problems.some(isError);
}

/** Some errors keep the rules from running, and so hide theirs. */
function hidesRules({ problems }: Draft): boolean {
  return problems.some(({ severity, path }) => severity === "not-checked" && path.length === 0);
}

/** An error deep inside counts for less, as it is often in the very field that a rule above it wanted. */
function badnessOf(draft: Draft): number {
  const errors = draft.problems.filter(isError).reduce((sum, { path }) => sum + 4 ** -Math.min(path.length, 12), 0);
  return (errors + Number(hidesRules(draft))) * (1 + draft.edits.length / 100);
}

function leastBad(drafts: Iterable<Draft>): Draft {
  return [...drafts].reduce((best, draft) => (badnessOf(draft) < badnessOf(best) ? draft : best));
}

class Search {
  readonly #first: JsonObject;
  readonly #root: ObjectSchema;
  readonly #version: VersionSchema;
  readonly #seen = new Set<string>();
  #spent = 0;

  constructor(first: JsonObject, root: ObjectSchema, version: VersionSchema) {
    this.#first = first;
    this.#root = root;
    this.#version = version;
  }

  /** The first sound draft, or else the least bad one. */
  async run(): Promise<Draft> {
    let best = await this.#judge(this.#first, []);
    const open = new Set([best]);
    while (!isSound(best) && open.size > 0 && this.#spent < BUDGET) {
      const draft = leastBad(open);
      this.#spent += open.size;
      open.delete(draft);
      for await (const next of this.#successorsOf(draft)) {
        if (isSound(next)) return this.#withoutNeedlessEdits(next);
        open.add(next);
        best = leastBad([best, next]);
      }
    }
    return best;
  }

  /** Goes on to a later error only if no edit helps with those before it, since one may have no cure. */
  async *#successorsOf(draft: Draft): AsyncGenerator<Draft> {
    for (const problem of draft.problems.filter(isError)) {
      let hasImproved = false;
      for (const edit of editsFor(problem, draft.object, this.#root)) {
        if (this.#spent >= BUDGET) return;
        const object = edited(draft.object, this.#root, edit) as JsonObject;
        const text = JSON.stringify(object);
        this.#spent += text.length + COST_PER_DRAFT;
        if (this.#seen.has(text)) continue;
        this.#seen.add(text);
        const next = await this.#judge(object, [...draft.edits, edit]);
        hasImproved ||= badnessOf(next) < badnessOf(draft);
        yield next;
      }
      if (hasImproved) return;
    }
  }

  async #withoutNeedlessEdits(sound: Draft): Promise<Draft> {
    let shortest = sound;
    for (const needless of sound.edits) {
      const edits = shortest.edits.filter((edit) => edit !== needless);
      const object = edits.reduce((it, edit) => edited(it, this.#root, edit) as JsonObject, this.#first);
      const draft = await this.#judge(object, edits);
      if (isSound(draft)) shortest = draft;
    }
    return shortest;
  }

  async #judge(object: JsonObject, edits: readonly Edit[]): Promise<Draft> {
    const { problems } = await checkResource(this.#version, object);
    const draft = { object, problems, edits };
    if (problems.some(({ severity, message }) => severity === "not-checked" && message.includes("steps"))) {
      this.#spent += COST_PER_DOUBT;
    }
    return draft;
  }
}

/** The same input always gives the same draft. CEL is loaded only if a draft meets a rule. */
export function mend(first: JsonObject, root: ObjectSchema, version: VersionSchema): Promise<Draft> {
  return new Search(first, root, version).run();
}

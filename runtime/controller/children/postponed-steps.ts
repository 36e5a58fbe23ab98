// Remembers the steps that runs were kept from because their resource had changed, such as the deletion of a child.
// Promise: a field that keeps changing does not hold a step back for ever, and no other change is ever passed over.
// Any field may be input to `reconcile`, so only runs can show that a step does not depend on one. They have shown it
// once they have asked for the step at three different values of that field.
import { isObject, jsonEqual, own, valueAt } from "../../core/json.js";
import { contentOf, type StoredObject } from "../../resource/metadata.js";

const VALUES_AS_PROOF = 3;
/** So many runs in a row may be stopped before the resource says so. No more are remembered. */
const MAX_STOPPED_RUNS = 8;

type Path = readonly (string | number)[];

/** All of a resource that says what it asks for. */
export type Intent = object;

export function intentOf(resource: StoredObject): Intent {
  const { labels = {}, annotations = {} } = resource.metadata;
  return { ...contentOf(resource), metadata: { labels, annotations } };
}

/** Every place where two values differ. Lists of different lengths differ as a whole. */
export function differences(a: unknown, b: unknown, path: Path = []): Path[] {
  if (jsonEqual(a, b)) return [];
  if (Array.isArray(a) && Array.isArray(b) && a.length === b.length) {
    return a.flatMap((item, index) => differences(item, b[index], [...path, index]));
  }
  if (!isObject(a) || !isObject(b)) return [path];
  return Object.keys({ ...a, ...b }).flatMap((key) => differences(own(a, key), own(b, key), [...path, key]));
}

interface Stop {
  readonly known: Intent;
  readonly steps: Set<string>;
}

/** What one resource's runs were kept from, since the last of them that got to its end. */
export class PostponedSteps {
  readonly #finishedWith: Intent | undefined;
  #stops: readonly Stop[] = [];

  /** `finishedWith` is the resource as that last run had it. */
  constructor(finishedWith?: StoredObject) {
    this.#finishedWith = finishedWith && intentOf(finishedWith);
  }

  get hasWaitedLong(): boolean {
    return this.#stops.length >= MAX_STOPPED_RUNS;
  }

  /** Those of the `steps` of a run on `known` that a run on `latest` may not ask for. */
  inDoubt(steps: readonly string[], known: Intent, latest: Intent): string[] {
    // Steps that the same runs asked for share their verdict.
    const verdicts = new Map<string, boolean>();
    return steps.filter((step) => {
      const key = this.#stops.map((stop) => Number(stop.steps.has(step))).join("");
      const isShown = verdicts.get(key) ?? this.#isShown([...this.#askersOf(step), known], latest);
      verdicts.set(key, isShown);
      return !isShown;
    });
  }

  /** A run whose calls go side by side is stopped in each of them, and counts once. */
  stopped(steps: readonly string[], known: Intent): void {
    const last = this.#stops.at(-1);
    if (last && jsonEqual(last.known, known)) for (const step of steps) last.steps.add(step);
    else this.#stops = [...this.#stops, { known, steps: new Set(steps) }].slice(-MAX_STOPPED_RUNS);
  }

  #askersOf(step: string): Intent[] {
    return this.#stops.filter(({ steps }) => steps.has(step)).map(({ known }) => known);
  }

  /** Whether `latest` is one of the states that asked, but for fields on which the step does not depend. */
  #isShown(askers: readonly Intent[], latest: Intent): boolean {
    const isIrrelevant = (path: Path): boolean => {
      // A return to the value that the last whole run had may be meant to call the step off.
      if (this.#finishedWith && jsonEqual(valueAt(this.#finishedWith, path), valueAt(latest, path))) return false;
      const values = askers.map((asker) => valueAt(asker, path));
      const distinct = values.filter((value, index) => values.findIndex((it) => jsonEqual(it, value)) === index);
      return distinct.length >= VALUES_AS_PROOF;
    };
    return askers.some((asker) => differences(asker, latest).every(isIrrelevant));
  }
}

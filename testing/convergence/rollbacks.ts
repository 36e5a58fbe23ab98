// Finds the writes that undid a step, even if a later write put things right.
// A new leader may write for reasons of its own, so only a return to the state before the step counts.
import type { StoredObject } from "../../runtime/resource/metadata.js";
import type { Sandbox } from "../sandbox.js";
import type { RecordedWrite } from "../fault-injector.js";
import { brief, type Expectation, nameInSnapshot, takeSnapshot } from "./snapshot.js";

export interface AnsweredWrite {
  readonly verb: RecordedWrite["verb"];
  readonly path: string;
  readonly answer: Partial<StoredObject>;
}

/** The objects at rest on either side of a step, by path. */
export interface Transition {
  readonly before: ReadonlyMap<string, StoredObject>;
  readonly after: ReadonlyMap<string, StoredObject>;
}

export function rollbacks(
  sandbox: Sandbox,
  writes: readonly AnsweredWrite[],
  { before, after }: Transition,
  expectation: Expectation,
): string[] {
  const found = writes.flatMap(({ verb, path, answer }) => {
    const [old, current] = [before.get(path), after.get(path)];
    const object = old ?? current;
    if (!object) return [];
    const name = nameInSnapshot(sandbox, path, object);
    if (verb === "delete") return !old && expectation.hasStable(name) ? `the new leader deleted ${name}` : [];
    if (!old) return [];
    if (!current) return `the new leader brought back ${name}`;

    const fieldsOf = (state: StoredObject): ReadonlyMap<string, string> =>
      takeSnapshot(sandbox, new Map([[path, state]])).get(name)?.fields ?? new Map();
    const [was, is, written] = [fieldsOf(old), fieldsOf(current), fieldsOf(answer as StoredObject)];
    return [...new Set([...was.keys(), ...is.keys()])]
      .filter((field) => !/^status\b/.test(field) && expectation.compares(name, field))
      .filter((field) => written.get(field) !== is.get(field) && written.get(field) === was.get(field))
      .map(
        (field) =>
          `the new leader rolled back ${field} of ${name}, from ${brief(is.get(field))} to ${brief(was.get(field))}`,
      );
  });
  return [...new Set(found)];
}

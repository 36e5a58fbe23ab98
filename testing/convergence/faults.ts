import { OUTSIDE, type WriteFault, type WriteTarget } from "../fault-injector.js";

const WRITE_FAULTS: readonly (readonly [WriteFault, string])[] = [
  ["crash-before", "a crash before"],
  ["crash-after", "a crash after"],
  ["lost-reply", "a lost reply to"],
  ["409", "a 409 in answer to"],
  ["429", "a 429 in answer to"],
  ["500", "a 500 in answer to"],
];

const TAMPERINGS: readonly (readonly [Tampering, string])[] = [
  ["hand-edit", "an edit by hand of"],
  ["hand-delete", "a deletion by hand of"],
];

export type Tampering = "hand-edit" | "hand-delete";

export type Fault = {
  /** Replays it. */
  readonly id: string;
  readonly description: string;
} & (
  | { readonly type: WriteFault; readonly write: string }
  | { readonly type: Tampering; readonly step: string }
  | { readonly type: "lagging-watch" | "relist" | "handover" }
);

/** Names writes so that they can be found again in another run: `create/apply:deployments#1`. */
export class WriteNamer {
  readonly #counts = new Map<string, number>();

  next(step: string, { verb, resource }: WriteTarget): string {
    const stem = `${step}/${verb}:${resource}`;
    const count = (this.#counts.get(stem) ?? 0) + 1;
    this.#counts.set(stem, count);
    return `${stem}#${count}`;
  }
}

/** Externals treat a 409 like a 500. A `find` changes nothing, so a fault after it equals one before it. */
function isWorthInjecting(fault: WriteFault, write: string): boolean {
  if (write.includes(`/find:${OUTSIDE}`)) return ["crash-before", "429", "500"].includes(fault);
  return fault !== "409" || !write.includes(`:${OUTSIDE}`);
}

/** Every fault for a clean run. Its writes are given by id, with a description each. */
export function faultsFor(writes: ReadonlyMap<string, string>, stepsThatApplied: Iterable<string>): Fault[] {
  const onWrites = [...writes].flatMap(([write, what]) =>
    WRITE_FAULTS.filter(([type]) => isWorthInjecting(type, write)).map(([type, words]): Fault => ({
      id: `${type}@${write}`,
      description: `${words} ${what}`,
      type,
      write,
    })),
  );
  const onChildren = [...stepsThatApplied].flatMap((step) =>
    TAMPERINGS.map(([type, words]): Fault => ({
      id: `${type}@${step}`,
      description: `${words} each child that step "${step}" wrote`,
      type,
      step,
    })),
  );
  return [
    ...onWrites,
    { id: "lagging-watch", type: "lagging-watch", description: "watches that lag behind the server" },
    { id: "relist", type: "relist", description: "watch events that are lost, so that only a relist shows each step" },
    { id: "handover", type: "handover", description: "a handover to a standby whose cache missed the step" },
    ...onChildren,
  ];
}

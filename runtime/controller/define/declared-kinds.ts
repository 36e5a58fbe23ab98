// The entries of a controller's lists of kinds: their types, and reading them.
import { isObject } from "../../core/json.js";
import { type Kind, kindId } from "../../resource/kind.js";
import { formatSelector, type Selector, selectorIn } from "../../resource/selector.js";
import { knownStrategy, type WorkloadStrategy } from "../../workloads/strategies/strategy.js";

export type WriteVerb = "create" | "update" | "delete";
export type PodVerb = "exec" | "logs" | "evict";

const WRITE_VERBS: readonly WriteVerb[] = ["create", "update", "delete"];

interface EntryOptions {
  readonly of: Kind;
  /** The operator starts and works without this kind's CRD. Ask `ctx.has` before you write one. */
  readonly optional?: boolean | undefined;
}

interface OwnEntryOptions extends EntryOptions {
  /** Lets a namespaced resource have these children in other namespaces. A finalizer comes with it. */
  readonly anyNamespace?: boolean | undefined;
}

interface ReadEntryOptions extends EntryOptions {
  /** Limits what can be read, and what is watched. */
  readonly labelSelector?: Selector;
}

interface WriteEntryOptions extends EntryOptions {
  /** An object outside it is not changed, and is not read unless `reads` has it. */
  readonly labelSelector?: Selector;
  /** Narrows the RBAC and the type of `ctx`. Default: all three. */
  readonly verbs?: readonly WriteVerb[] | undefined;
}

export type OwnEntry = Kind | OwnEntryOptions;
export type ReadEntry = Kind | ReadEntryOptions;
export type WriteEntry = Kind | WriteEntryOptions;
export type WorkloadEntry = Kind | ({ readonly of: Kind } & WorkloadStrategy);

export type KindIn<Entry> = Entry extends { readonly of: infer C extends Kind } ? C : Extract<Entry, Kind>;

/** The kinds of those entries of `writes` that allow this verb. */
export type KindsWith<Entry, Verb> = Entry extends { readonly verbs: readonly (infer Listed)[] }
  ? Verb extends Listed
    ? KindIn<Entry>
    : never
  : KindIn<Entry>;

/** The lists, with every entry in one form. An empty selector selects everything. */
export interface KindLists {
  readonly owns: readonly Kind[];
  readonly reads: readonly { readonly kind: Kind; readonly labelSelector: string }[];
  readonly writes: readonly {
    readonly kind: Kind;
    readonly labelSelector: string;
    readonly verbs: readonly WriteVerb[];
  }[];
  readonly workloads: readonly { readonly kind: Kind; readonly strategy: WorkloadStrategy }[];
  /** By `kindId`. */
  readonly optional: ReadonlySet<string>;
  /** By `kindId`. */
  readonly anyNamespace: ReadonlySet<string>;
}

type ListName = "owns" | "reads" | "writes" | "workloads";
type GivenLists = { readonly [Name in ListName]?: readonly unknown[] | undefined };

/** A misspelt key would be ignored, and a misspelt `labelSelector` would reach everything. */
const KEYS: Readonly<Record<ListName, readonly string[]>> = {
  owns: ["of", "optional", "anyNamespace"],
  reads: ["of", "labelSelector", "optional"],
  writes: ["of", "labelSelector", "verbs", "optional"],
  workloads: ["of", "update", "podTemplatePath"],
};

export function isKind(value: unknown): value is Kind {
  return typeof (value as Partial<Kind> | undefined)?.plural === "string";
}

/** `refuse` gets what is wrong with an entry. */
export function readLists(given: GivenLists, refuse: (mistake: string) => never): KindLists {
  const entriesOf = (list: ListName): (OwnEntryOptions & WriteEntryOptions & Partial<WorkloadStrategy>)[] =>
    (given[list] ?? []).map((entry) => {
      if (isKind(entry)) return { of: entry };
      if (!isObject(entry) || !isKind(entry.of)) {
        return refuse("owns, reads, writes and workloads take classes, such as Deployment from kubewright/kinds");
      }
      const stray = Object.keys(entry).find((key) => !KEYS[list].includes(key));
      if (stray) refuse(`an entry of ${list} has the key "${stray}". It takes { ${KEYS[list].join(", ")} }`);
      return { ...entry, of: entry.of };
    });
  const [owns, reads, writes, workloads] = [
    entriesOf("owns"),
    entriesOf("reads"),
    entriesOf("writes"),
    entriesOf("workloads"),
  ];

  const all = [...owns, ...reads, ...writes, ...workloads];
  const optional = new Set(all.filter((entry) => entry.optional).map(({ of }) => kindId(of)));
  const mixed = all.find((entry) => !entry.optional && optional.has(kindId(entry.of)));
  if (mixed) refuse(`${mixed.of.kind} is optional in one entry and not in another. Make it optional in all`);

  return {
    owns: owns.map(({ of }) => of),
    reads: reads.map((entry) => ({ kind: entry.of, labelSelector: formatSelector(selectorIn(entry)) })),
    writes: writes.map((entry) => {
      const { of, verbs = WRITE_VERBS } = entry;
      if (!isSomeOf(WRITE_VERBS, verbs) || verbs.length === 0) {
        refuse(`the verbs for ${of.kind} must be some of ${WRITE_VERBS.join(", ")}`);
      }
      return { kind: of, labelSelector: formatSelector(selectorIn(entry)), verbs };
    }),
    workloads: workloads.map(({ of, update, podTemplatePath }) => {
      const strategy = update ? { update, podTemplatePath } : knownStrategy(of);
      if (strategy) return { kind: of, strategy };
      return refuse(
        `${of.kind} is not a known workload. List it with its strategy: { of: ${of.kind}, update: "patch" }`,
      );
    }),
    optional,
    anyNamespace: new Set(owns.filter((entry) => entry.anyNamespace).map(({ of }) => kindId(of))),
  };
}

export function isSomeOf(words: readonly string[], given: unknown): boolean {
  return Array.isArray(given) && given.every((word) => words.includes(word as string));
}

import { pascalCase } from "./text.js";
import type { Interface, Use } from "./type-graph.js";

/** Legal names that would hide a global from the reader, or from a compiler's helpers. */
const GLOBALS = "Object Array String Number Boolean Function Symbol Promise Error Date Map Set Record Reflect".split(
  " ",
);

/** Hands out each name once. */
export class NameScope {
  readonly #taken: Set<string>;
  readonly #nextNumber = new Map<string, number>();

  constructor(taken: Iterable<string> = []) {
    this.#taken = new Set(taken);
  }

  /** The first free candidate, or the last with a number. */
  claim(...candidates: [string, ...string[]]): string {
    let name = candidates.find((candidate) => !this.#taken.has(candidate));
    const base = candidates.at(-1) as string;
    for (let number = this.#nextNumber.get(base) ?? 2; name === undefined; number++) {
      this.#nextNumber.set(base, number + 1);
      if (!this.#taken.has(`${base}${number}`)) name = `${base}${number}`;
    }
    this.#taken.add(name);
    return name;
  }
}

/** What `index.ts` exports for one kind, and the file that holds it. */
export interface KindNames {
  readonly file: string;
  readonly className: string;
  readonly spec: string;
  readonly status: string;
  readonly updater: string;
}

/** Names the kinds of one group and version. On a clash the kind keeps its name. */
export function nameKinds(kinds: readonly string[]): Map<string, KindNames> {
  const exports = new NameScope();
  const files = new NameScope(["index"]);
  const exactFirst = kinds.toSorted().sort((a, b) => +(a !== pascalCase(a)) - +(b !== pascalCase(b)));
  const classNames = exactFirst.map((kind) => [kind, exports.claim(pascalCase(kind))] as const);
  return new Map(
    classNames.map(([kind, className]) => {
      const derive = (suffix: string): string => exports.claim(`${className}${suffix}`, `${className}${suffix}Type`);
      const file = files.claim(kind.toLowerCase());
      return [
        kind,
        { file, className, spec: derive("Spec"), status: derive("Status"), updater: derive("StatusUpdater") },
      ];
    }),
  );
}

export function hidesGlobal(name: string): boolean {
  return GLOBALS.includes(name);
}

function singular(word: string): string {
  if (/(ss|us|is|Tls|Dns|Cors|[Ss]eries)$/.test(word)) return word;
  if (/(ss|x|ch|sh|status|alias)es$/i.test(word)) return word.slice(0, -2);
  return word.replace(/([^aeiou])ies$/, "$1y").replace(/(..)s$/, "$1");
}

/** Longer keys, such as `requiredDuringSchedulingIgnoredDuringExecution`, are named without their parents. */
const MAX_NAME_LENGTH = 60;

function wordFor({ key, item }: Use): string {
  const word = pascalCase(key).slice(0, MAX_NAME_LENGTH);
  return item ? singular(word) : word;
}

/** `livenessProbe` and `startupProbe` give `Probe`. */
function sharedEnding(words: readonly string[]): string {
  const [first = "", ...rest] = words;
  for (const { index } of first.matchAll(/^.|(?<=[a-z0-9])[A-Z]/g)) {
    const ending = first.slice(index);
    if (rest.every((word) => word.endsWith(ending))) return ["Ref", "Config", "Spec"].includes(ending) ? first : ending;
  }
  return first;
}

function candidatesFor(uses: readonly Use[], className: string): [string, ...string[]] {
  const nearest = uses.reduce((best, use) => (use.depth < best.depth ? use : best));
  const words = [...new Set([nearest, ...uses].map(wordFor))];
  const candidates = [sharedEnding(words), words[0] ?? ""];
  let name = words[0] || "Field";
  for (let use = nearest.parent, added = 0; use && added < 3; use = use.parent) {
    const word = use.depth === 1 && use.key === "spec" ? className : wordFor(use);
    if (name.startsWith(word)) continue;
    if (word.length + name.length > MAX_NAME_LENGTH) break;
    name = word + name;
    candidates.push(name);
    added++;
  }
  const [first = className + name, ...rest] = candidates.filter((it) => /^[A-Z]/.test(it) && !hidesGlobal(it));
  return [first, ...rest];
}

/** Names each interface after its key, adding its parents' keys only on a clash. Shallower ones choose first. */
export function nameInterfaces(interfaces: readonly Interface[], scope: NameScope, className: string): Interface[] {
  const depths = new Map(
    interfaces.map((it) => [it, it.uses.reduce((least, use) => Math.min(least, use.depth), Infinity)]),
  );
  const ordered = interfaces.toSorted((a, b) => (depths.get(a) ?? 0) - (depths.get(b) ?? 0));
  for (const declared of ordered) declared.name ||= scope.claim(...candidatesFor(declared.uses, className));
  for (const declared of ordered) {
    if (declared.ref.hasStoredForm) declared.storedName = scope.claim(`Stored${declared.name}`);
  }
  return ordered;
}

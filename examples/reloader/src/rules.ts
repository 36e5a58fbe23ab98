import type { ObjectMeta } from "kubewright";
import { nameMatcher, splitList } from "./name-patterns.js";

const DOMAIN = "reloader.stakater.com";

type Annotations = ObjectMeta["annotations"];

export interface Subject {
  readonly type: "configmap" | "secret";
  readonly workload: Annotations;
  readonly podTemplate: Annotations;
  readonly reloadAll: boolean;
}

/** `named`: the workload lists the source. `used`: it reloads for what its pods use. */
export type Match = "named" | "used" | undefined;

/** What Go's `strconv.ParseBool` reads as true. */
export function isTrue(text = ""): boolean {
  return ["1", "t", "T", "true", "True", "TRUE"].includes(text);
}

const optInKeys = (type: Subject["type"]) =>
  [`${type}.${DOMAIN}/reload`, `${DOMAIN}/search`, `${DOMAIN}/auto`, `${type}.${DOMAIN}/auto`] as const;

/** The opt-in is read from one place: the workload's own if it has any of these keys, else the pod template's. */
function annotationsOf({ type, workload, podTemplate }: Subject): Annotations {
  return [workload, podTemplate].find((annotations) => optInKeys(type).some((key) => annotations?.[key] !== undefined));
}

export function mayReload(subject: Subject): boolean {
  return subject.reloadAll || annotationsOf(subject) !== undefined;
}

/** Reloader's rules for whether a ConfigMap or Secret reloads a workload. The first that applies decides. */
export function matcherFor(
  subject: Subject,
): (source: ObjectMeta & { readonly name: string }, isUsed: boolean) => Match {
  const annotations = annotationsOf(subject) ?? subject.workload ?? {};
  const [named, search, ...autos] = optInKeys(subject.type).map((key) => annotations[key]);
  const exclude = `${subject.type}s.exclude.${DOMAIN}/reload`;
  const excluded = new Set([...splitList(subject.workload?.[exclude]), ...splitList(annotations[exclude])]);
  const isNamed = nameMatcher(named);
  // Only `auto` is parsed as a boolean. Reloader compares `ignore`, `search` and `match` with "true".
  const auto = autos.some(isTrue) || (subject.reloadAll && autos.every((value) => !value));
  return (source, isUsed) => {
    if (source.annotations?.[`${DOMAIN}/ignore`] === "true" || excluded.has(source.name)) return undefined;
    if (isNamed(source.name)) return "named";
    const searched = search === "true" && source.annotations?.[`${DOMAIN}/match`] === "true";
    return isUsed && (searched || auto) ? "used" : undefined;
  };
}

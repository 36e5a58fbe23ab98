// The kinds of one `reconcileOnce`. Promise: of a kind that nothing describes, it says that it cannot tell.
import { readManifests } from "../../runtime/controller/inventory/manifests.js";
import { valueAt } from "../../runtime/core/json.js";
import { groupOf, type Kind, kindId, sameKind } from "../../runtime/resource/kind.js";
import * as builtInKinds from "../../runtime/resource/kinds.generated.js";
import type { GivenCrds } from "./given-crds.js";
import type { ServedKinds } from "./simulated-target.js";

/** The server stores none of these. */
const CREATE_ONLY = /Review$|^Binding$/;

/** They have no `statusShape`, as a server gives each a status when it stores it, and this one does not. */
const BUILT_IN = Object.values(builtInKinds).map(({ apiVersion, kind, plural, scope }) => {
  const verbs = CREATE_ONLY.test(kind) ? ["create"] : undefined;
  return { apiVersion, kind, plural, scope, verbs } as unknown as Kind;
});

export class GivenKinds implements ServedKinds {
  readonly #declared: readonly Kind[];
  readonly #crds: GivenCrds;
  readonly #absent: readonly Kind[];
  readonly #refuse: (what: string) => Error;
  /** `<group>/<kind>` of each CRD that the run is about to apply. */
  readonly #expected = new Set<string>();

  constructor(declared: readonly Kind[], crds: GivenCrds, absent: readonly Kind[], refuse: (what: string) => Error) {
    this.#declared = declared;
    this.#crds = crds;
    this.#absent = absent;
    this.#refuse = refuse;
  }

  /** Those that a test can give objects of. */
  get all(): Kind[] {
    return [...this.#declared, ...Object.values(builtInKinds), ...this.#crds.kinds];
  }

  isAbsent(kind: Pick<Kind, "apiVersion" | "kind">): boolean {
    return this.#absent.some((it) => kindId(it) === kindId(kind));
  }

  expect(objects: unknown): void {
    try {
      for (const { object } of readManifests(objects, { groups: "*" })) {
        if (!sameKind(object, builtInKinds.CustomResourceDefinition)) continue;
        const at = (...path: string[]): string => String(valueAt(object, ["spec", ...path]));
        this.#expected.add(`${at("group")}/${at("names", "kind")}`);
      }
    } catch {
      // `applyAll` refuses the list in the same words.
    }
  }

  findKind(apiVersion: string, kind: string): Promise<Kind | undefined> {
    return this.#find(groupOf({ apiVersion }), kind, apiVersion);
  }

  findAnyVersion(group: string, kind: string): Promise<Kind | undefined> {
    return this.#find(group, kind, undefined);
  }

  #find(group: string, kind: string, apiVersion: string | undefined): Promise<Kind | undefined> {
    const isOfKind = (it: Kind): boolean => groupOf(it) === group && it.kind === kind;
    const isAsked = (it: Kind): boolean => isOfKind(it) && it.apiVersion === (apiVersion ?? it.apiVersion);
    if (this.#absent.some(isAsked)) return Promise.resolve(undefined);
    const found = [...BUILT_IN, ...this.#crds.kinds, ...this.#declared].find(isAsked);
    // A CRD names all of its versions.
    if (found || this.#crds.kinds.some(isOfKind) || this.#expected.has(`${group}/${kind}`)) {
      return Promise.resolve(found);
    }
    const what = `whether the cluster serves ${apiVersion ?? group} ${kind}, whose CRD is not in the option crds`;
    return Promise.reject(this.#refuse(what));
  }
}

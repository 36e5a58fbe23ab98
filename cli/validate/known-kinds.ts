import { messageOf } from "../../runtime/core/errors.js";
import { InputError } from "../../tooling/manifest/input-error.js";
import { groupOf } from "../../runtime/resource/kind.js";
import { type VersionSchema, versionSchemasOf } from "../../runtime/schema/crd.js";
import { suggestion } from "../../runtime/schema/nearest.js";
import { readCrds, type Reporter, type Source } from "../../generator/crd/read-crds.js";

export type Lookup =
  | { readonly found: "version"; readonly version: VersionSchema }
  /** The CRD is known, and does not serve that version. */
  | { readonly found: "kind"; readonly served: readonly string[] }
  | { readonly found: "nothing"; readonly hint: string };

/** The kinds in the group with no name that a manifest may hold. No CRD can add to them. */
const CORE_KINDS = new Set(
  `Binding ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod
  PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount`.split(/\s+/),
);

/** The CRDs that resources are checked against. */
export class KnownKinds {
  /** By group, then by kind. */
  readonly #versions = new Map<string, Map<string, readonly VersionSchema[]>>();

  static async read(sources: readonly Source[], reporter: Reporter): Promise<KnownKinds> {
    const known = new KnownKinds();
    for await (const { crd, source } of readCrds(sources, reporter)) {
      const kinds = known.#versions.get(crd.group) ?? new Map<string, VersionSchema[]>();
      try {
        known.#versions.set(crd.group, kinds.set(crd.kind, versionSchemasOf(crd.manifest)));
      } catch (error) {
        throw new InputError(`${source.name} (${crd.name}): ${messageOf(error)}`);
      }
    }
    return known;
  }

  get isEmpty(): boolean {
    return this.#versions.size === 0;
  }

  find(apiVersion: string, kind: string): Lookup {
    // A group that is written with no version is still that group.
    const versions = this.#versions.get(groupOf({ apiVersion }) || apiVersion)?.get(kind);
    if (!versions) return { found: "nothing", hint: this.#hint(apiVersion, kind) };
    const served = versions.filter(({ isServed }) => isServed);
    const version = served.find((it) => it.apiVersion === apiVersion);
    return version ? { found: "version", version } : { found: "kind", served: served.map((it) => it.apiVersion) };
  }

  /** A slip in the kind or the group would otherwise pass as someone else's kind. */
  #hint(apiVersion: string, kind: string): string {
    const group = groupOf({ apiVersion });
    const sameGroup = this.#versions.get(group);
    if (sameGroup) return suggestion(kind, [...sameGroup.keys()]);
    const sameKind = [...this.#versions.values()].flatMap((kinds) => kinds.get(kind) ?? []);
    const lacksGroup = group === "" && !CORE_KINDS.has(kind);
    const meant = sameKind.find((it) => lacksGroup && it.apiVersion.endsWith(`/${apiVersion}`));
    if (meant) return ` Did you mean ${JSON.stringify(meant.apiVersion)}?`;
    return suggestion(
      apiVersion,
      sameKind.map((it) => it.apiVersion),
    );
  }
}

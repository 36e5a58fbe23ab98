import { getOrCreate } from "../../runtime/core/collections.js";
import { compareText } from "../../runtime/core/json.js";
import type { Crd } from "../crd/model.js";
import { type ExportModel, printIndex } from "./classes.js";
import { emitKindFile, type KindFile } from "./kind-file.js";
import { type KindNames, nameKinds } from "./names.js";
import { GENERATED_DIR, GENERATED_MARK } from "./layout.js";

interface Entry {
  readonly locals: KindFile["locals"];
  /** Bytes lie outside the heap, and hold on to no part of the YAML that they came from. */
  readonly bytes: Buffer;
}

function exportsOf({ locals }: Entry, names: KindNames): ExportModel {
  const pairs = (...roles: (keyof KindFile["locals"])[]): [string, string][] =>
    roles.flatMap((role) => (locals[role] === undefined ? [] : [[locals[role], names[role]] as [string, string]]));
  return { file: names.file, values: pairs("className", "updater"), types: pairs("spec", "status") };
}

/** The contents of `src/generated`. They do not depend on the order in which CRDs are added. */
export class GeneratedTree {
  /** By `<group>/<version>`, then by kind. */
  readonly #folders = new Map<string, Map<string, Entry>>();

  /** `schemas`, by `apiVersion`, go into the classes. */
  add(crd: Crd, schemas?: ReadonlyMap<string, string>): void {
    for (const version of crd.versions) {
      const { text, locals } = emitKindFile(crd, version, schemas?.get(`${crd.group}/${version.name}`));
      const bytes = Buffer.from(`// ${GENERATED_MARK} from ${crd.name}. Do not edit.\n${text}`);
      const folder = getOrCreate(this.#folders, `${crd.group}/${version.name}`, () => new Map<string, Entry>());
      folder.set(crd.kind, { locals, bytes });
    }
  }

  /** The name under which `index.ts` exports a kind. */
  classNameOf(apiVersion: string, kind: string): string {
    return nameKinds([...(this.#folders.get(apiVersion)?.keys() ?? [])]).get(kind)?.className ?? kind;
  }

  /** By path from the project's root. */
  files(): Map<string, Buffer> {
    const files = new Map<string, Buffer>();
    for (const [apiVersion, entries] of [...this.#folders].sort(([a], [b]) => compareText(a, b))) {
      const exported = [...nameKinds([...entries.keys()])].map(([kind, names]) => {
        const entry = entries.get(kind) as Entry;
        files.set(`${GENERATED_DIR}/${apiVersion}/${names.file}.ts`, entry.bytes);
        return exportsOf(entry, names);
      });
      const index = `// ${GENERATED_MARK}. Do not edit.\n${printIndex(exported)}`;
      files.set(`${GENERATED_DIR}/${apiVersion}/index.ts`, Buffer.from(index));
    }
    return files;
  }
}

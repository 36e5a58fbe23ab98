import type { Caches } from "./caches.js";
import { isSecret } from "./child-body.js";
import type { Definition } from "./definition.js";
import type { Watched } from "./owner.js";
import { kindId } from "./run.js";
import { Subscriptions } from "./subscriptions.js";

/** A cache for each declared kind, by `kindId`. A selector narrows the cache where it can, and always narrows reads. */
export function watchDeclared({ owns, reads, writes, workloads }: Definition, caches: Caches): Map<string, Watched> {
  const written = [...owns, ...writes, ...workloads.map(({ kind }) => kind)];
  const kinds = new Map([...written, ...reads.map(({ kind }) => kind)].map((kind) => [kindId(kind), kind]));
  return new Map(
    [...kinds].map(([id, kind]) => {
      const selectors = reads.filter((read) => kindId(read.kind) === id).map(({ labelSelector }) => labelSelector);
      const narrowed = selectors.length === 1 && !written.some((it) => kindId(it) === id);
      return [id, new Subscriptions(caches.acquire(kind, narrowed ? selectors[0] : "", isSecret(kind)), selectors)];
    }),
  );
}

import type { Caches } from "../cache/cache-set.js";
import { isSecret } from "./children/body.js";
import type { Definition } from "./define/definition.js";
import type { Watched } from "./tracking/resource-state.js";
import { kindId } from "./run/run.js";
import { Subscriptions } from "./tracking/watched-kind.js";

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

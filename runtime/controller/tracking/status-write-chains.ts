// Traces a status write back through the status writes that led to it, across one operator's controllers.
// Resources that answer each other's status have new input on every run, so only this shows that they loop.
import type { ObjectId } from "../../resource/kind.js";
import type { Version } from "./dependencies.js";

/** The resources whose status writes led to one, nearest first. */
export type StatusWriteChain = readonly ObjectId[];

/** The largest ring of resources that is found. */
const MAX_LENGTH = 128;
const MAX_RESOURCES = 1024;
/** A reader may be a few writes behind. */
const VERSIONS_KEPT = 4;

export class StatusWriteChains {
  /** Least recently written first. */
  readonly #latest = new Map<ObjectId, { readonly versions: readonly string[]; readonly chain: StatusWriteChain }>();

  /** Empty unless this version is a status write that a run made in answer to a change. */
  of(id: ObjectId, version: Version): StatusWriteChain {
    const latest = this.#latest.get(id);
    return version !== undefined && latest?.versions.includes(version) ? latest.chain : [];
  }

  wroteStatus(id: ObjectId, version: string, inAnswerTo: StatusWriteChain): void {
    const versions = [version, ...(this.#latest.get(id)?.versions ?? [])].slice(0, VERSIONS_KEPT);
    const chain = [id, ...inAnswerTo.filter((other) => other !== id)].slice(0, MAX_LENGTH);
    this.#latest.delete(id);
    this.#latest.set(id, { versions, chain });
    const [oldest = id] = this.#latest.keys();
    if (this.#latest.size > MAX_RESOURCES) this.#latest.delete(oldest);
  }
}

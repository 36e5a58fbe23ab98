// Lets a list's `filter` judge a Secret of which only the metadata is cached.
import type { StoredObject } from "../../resource/metadata.js";

type Filter = (object: StoredObject) => boolean;

const UNCACHED_FIELDS = ["data", "type", "immutable"];

/** Passes every Secret that `filter` might pass. If it asks for more than metadata, only the fetched Secret can tell. */
export function mightPass(filter: Filter): Filter {
  return (secret) => {
    const asked = new Set<string>();
    const probe = { ...secret };
    for (const field of UNCACHED_FIELDS) Object.defineProperty(probe, field, { get: () => void asked.add(field) });
    try {
      return filter(probe) || asked.size > 0;
    } catch (error) {
      if (asked.size === 0) throw error;
      return true;
    }
  };
}

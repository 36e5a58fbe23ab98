// Lets a list's `filter` judge a Secret of which only the metadata is cached.
import { LAST_APPLIED, type StoredObject } from "../../resource/metadata.js";

type Filter = (object: StoredObject) => boolean;
type Key = string | symbol;

const CACHED_FIELDS: readonly Key[] = ["apiVersion", "kind", "metadata"];

/** Passes every Secret that `filter` might pass. If it asks for more than is cached, only the fetched Secret can tell. */
export function mightPass(filter: Filter): Filter {
  return (secret) => {
    let needsMore = false;
    const onMiss = (): void => {
      needsMore = true;
    };
    const metadata = { ...secret.metadata };
    // The cache drops this annotation, since it repeats the data.
    metadata.annotations &&= watched({ ...metadata.annotations }, (key) => key !== LAST_APPLIED, onMiss);
    try {
      return filter(watched({ ...secret, metadata }, (key) => CACHED_FIELDS.includes(key), onMiss)) || needsMore;
    } catch {
      // A proxy cannot be cloned. A filter that is itself at fault throws again for the fetched Secret.
      return true;
    }
  };
}

/** Calls `onMiss` for any look that might find more in the whole object: at another key, or at the list of keys. */
function watched<T extends object>(part: T, isCached: (key: Key) => boolean, onMiss: () => void): T {
  const noting =
    <R>(look: (target: T, key: Key) => R) =>
    (target: T, key: Key): R => {
      if (!isCached(key)) onMiss();
      return look(target, key);
    };
  return new Proxy(part, {
    get: noting(Reflect.get),
    has: noting(Reflect.has),
    getOwnPropertyDescriptor: noting(Reflect.getOwnPropertyDescriptor),
    ownKeys(target) {
      onMiss();
      return Reflect.ownKeys(target);
    },
  });
}

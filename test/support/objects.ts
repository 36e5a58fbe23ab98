/** An object as a cache would hold it, in the namespace `ns`. Its uid follows from its name. */
export function stored(kind, name, version, { metadata, ...rest } = {}) {
  return {
    apiVersion: kind.apiVersion,
    kind: kind.kind,
    metadata: { name, namespace: "ns", uid: `uid-${name}`, resourceVersion: `${version}`, ...metadata },
    ...rest,
  };
}

export const refTo = (name) => ({ name, namespace: "ns" });

import { TerminalError } from "../core/errors.js";
import type { Kind } from "../resource/kind.js";
import type { ObjectRef } from "../resource/metadata.js";

export type Query = Readonly<Record<string, string | number | boolean | undefined>>;

/** client-go's rule: these could leave their place in the path even when encoded. */
export function pathSegment(what: string, text: string | undefined): string {
  if (!text || text === "." || text === ".." || /[/%]/.test(text)) {
    const rule = 'It may not be empty, "." or "..", or contain "/" or "%".';
    throw new TerminalError(`${JSON.stringify(text ?? "")} is not a valid ${what}. ${rule}`);
  }
  return encodeURIComponent(text);
}

/** With no namespace, the collection spans all of them. */
export function collectionPath(kind: Kind, namespace: string | undefined): string {
  const root = kind.apiVersion.includes("/") ? "/apis" : "/api";
  const scoped = kind.scope === "Namespaced" && namespace !== undefined;
  return `${root}/${kind.apiVersion}${scoped ? `/namespaces/${pathSegment("namespace", namespace)}` : ""}/${kind.plural}`;
}

export function objectPath(kind: Kind, ref: ObjectRef, subresource?: string): string {
  const name = pathSegment(`${kind.kind} name`, ref.name);
  const path = `${collectionPath(kind, ref.namespace)}/${name}`;
  return subresource ? `${path}/${pathSegment("subresource", subresource)}` : path;
}

/** Leaves out what is undefined, empty or false. */
export function withQuery(path: string, query: Query): string {
  let separator = "?";
  for (const name in query) {
    const value = query[name];
    if (value === undefined || value === "" || value === false) continue;
    path += `${separator}${name}=${encodeURIComponent(value)}`;
    separator = "&";
  }
  return path;
}

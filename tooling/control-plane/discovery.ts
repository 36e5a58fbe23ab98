import { type Client, unlessNotFound } from "../../runtime/client/client.js";
import type { Kind } from "../../runtime/resource/kind.js";

interface ResourceList {
  readonly resources: readonly { readonly name: string; readonly kind: string; readonly namespaced: boolean }[];
}

/** The kind as the server serves it, or undefined if it does not. */
export async function discoverKind(client: Client, apiVersion: string, kind: string): Promise<Kind | undefined> {
  if (!/^([a-z0-9][-a-z0-9.]*\/)?[a-z][-a-z0-9]*$/.test(apiVersion)) return undefined;
  const path = `${apiVersion.includes("/") ? "/apis" : "/api"}/${apiVersion}`;
  const list = (await client.fetch({ method: "GET", path, headers: {} }).catch(unlessNotFound)) as
    ResourceList | undefined;
  const found = list?.resources.find((resource) => resource.kind === kind && !resource.name.includes("/"));
  return (
    found && ({ apiVersion, kind, plural: found.name, scope: found.namespaced ? "Namespaced" : "Cluster" } as Kind)
  );
}

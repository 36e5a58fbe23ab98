// Asks the server which kinds it serves. Only a 404 means that something is not served, and any other failure throws.
import type { Kind } from "../resource/kind.js";
import { type Client, unlessNotFound } from "./client.js";

export const API_VERSION = /^([a-z0-9][-a-z0-9.]*\/)?[a-z][-a-z0-9]*$/;

/** A kind as the server describes it. */
export interface DiscoveredKind extends Kind {
  readonly verbs: readonly string[];
}

interface ResourceList {
  readonly resources?: readonly { name: string; kind: string; namespaced: boolean; verbs?: string[] | null }[];
}

interface Group {
  readonly versions: readonly { readonly groupVersion: string }[];
}

function read<T>(client: Client, path: string): Promise<T | undefined> {
  return client.fetch({ method: "GET", path, headers: {} }).catch(unlessNotFound) as Promise<T | undefined>;
}

export async function discoverKinds(client: Client, apiVersion: string): Promise<DiscoveredKind[]> {
  if (!API_VERSION.test(apiVersion)) return [];
  const list = await read<ResourceList>(client, `${apiVersion.includes("/") ? "/apis" : "/api"}/${apiVersion}`);
  const resources = list?.resources ?? [];
  const names = new Set(resources.map(({ name }) => name));
  return resources
    .filter(({ name }) => /^[a-z0-9][-a-z0-9]*$/.test(name))
    .map(({ name: plural, kind, namespaced, verbs }) => {
      const status = names.has(`${plural}/status`) && { statusShape: { subresource: true } };
      const scope = namespaced ? "Namespaced" : "Cluster";
      return { apiVersion, kind, plural, scope, verbs: verbs ?? [], ...status } as unknown as DiscoveredKind;
    });
}

/** The kind as the server serves it, or undefined if it does not. */
export async function discoverKind(
  client: Client,
  apiVersion: string,
  kind: string,
): Promise<DiscoveredKind | undefined> {
  return (await discoverKinds(client, apiVersion)).find((it) => it.kind === kind);
}

/** The `apiVersion`s of one group, or of all. */
export async function discoverVersions(client: Client, group?: string): Promise<string[]> {
  const versionsOf = (found: Group | undefined): string[] => found?.versions.map((it) => it.groupVersion) ?? [];
  if (group === "") return ["v1"];
  if (group !== undefined) return versionsOf(await read<Group>(client, `/apis/${encodeURIComponent(group)}`));
  const { groups } = (await client.fetch({ method: "GET", path: "/apis", headers: {} })) as { groups: Group[] };
  return ["v1", ...groups.flatMap(versionsOf)];
}

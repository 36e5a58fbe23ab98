import type { Client } from "../../runtime/client/client.js";
import { listAllPages } from "../../runtime/client/list-watch.js";
import { messageOf } from "../../runtime/core/errors.js";
import type { Config } from "../../runtime/operator/config.js";
import { namespaceSelectorOf } from "../../runtime/operator/options.js";
import { Namespace } from "../../runtime/resource/kinds.generated.js";
import { InputError } from "../../tooling/manifest/input-error.js";

/** Those that the operator watches now, or undefined for all. A selector may match none. */
export async function watchedNamespaces(client: Client, config: Config): Promise<readonly string[] | undefined> {
  const labelSelector = namespaceSelectorOf(config);
  if (labelSelector === undefined) return config.namespaces?.length ? config.namespaces : undefined;
  try {
    const source = { labelSelector, metadataOnly: true };
    return (await listAllPages(client, Namespace, source, ({ metadata }) => metadata.name)).items;
  } catch (error) {
    throw new InputError(`The config has a namespaceSelector, so this must list Namespaces: ${messageOf(error)}`);
  }
}

/** An object with no namespace always is. */
export function isWatched(namespace: string | undefined, watched: readonly string[] | undefined): boolean {
  return namespace === undefined || (watched?.includes(namespace) ?? true);
}

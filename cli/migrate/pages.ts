import type { Client } from "../../runtime/client/client.js";
import { listPage } from "../../runtime/client/list-watch.js";
import type { Send } from "../../runtime/client/transport/transport.js";
import { valueAt } from "../../runtime/core/json.js";
import { isExpired } from "../../runtime/core/predicates.js";
import type { Kind } from "../../runtime/resource/kind.js";
import type { StoredObject } from "../../runtime/resource/metadata.js";

export interface Page {
  readonly items: readonly StoredObject["metadata"][];
  /** How many come after this page, if the server says. */
  readonly remaining: number | undefined;
}

/**
 * The metadata of every object that exists throughout, in all namespaces. A list's snapshot expires within minutes, and
 * the refusal then holds a token that goes on from the same place in a newer one.
 */
export async function* pagesOf(client: Client, kind: Kind, limit: number): AsyncGenerator<Page> {
  const refusals: string[] = [];
  const send: Send = async (request, cancellation) => {
    const reply = await client.parts.requester.settings.send(request, cancellation);
    if (reply.code === 410) refusals.push(reply.text);
    return reply;
  };
  const lister = client.derive({}, { send });
  let token: string | undefined;
  do {
    try {
      const page = await listPage(
        lister,
        kind,
        { metadataOnly: true },
        { limit, continue: token },
        (it) => it.metadata,
      );
      token = page.metadata.continue;
      const { remainingItemCount } = page.metadata as { remainingItemCount?: number };
      yield { items: page.items, remaining: token ? remainingItemCount : 0 };
    } catch (error) {
      const newer = isExpired(error) && valueAt(JSON.parse(refusals.pop() ?? "{}"), ["metadata", "continue"]);
      if (typeof newer !== "string" || !newer || newer === token) throw error;
      token = newer;
    }
  } while (token);
}

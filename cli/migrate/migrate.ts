// Migrates one CRD. Every step is safe to repeat and the trim comes last, so a run may end anywhere.
import type { Client } from "../../runtime/client/client.js";
import { messageOf } from "../../runtime/core/errors.js";
import { isForbidden } from "../../runtime/core/predicates.js";
import { keyOf } from "../../runtime/resource/metadata.js";
import { assertLossesAreVisible } from "./losses.js";
import { pagesOf } from "./pages.js";
import { rewrite } from "./rewrite.js";
import { trimStoredVersions, untilStorageIsTakenUp } from "./stored-versions.js";
import type { Disowned } from "./managed-fields.js";
import { Tally } from "./tally.js";
import type { Target } from "./target.js";

const CONCURRENCY = 8;
const PAGE_SIZE = 100;

export interface MigrateOptions {
  readonly dryRun: boolean;
  /** Called after each page. */
  readonly onProgress: (seen: number, total: number | undefined) => void;
  /** Called at once, since a run that is stopped could not find the field again. */
  readonly onDisowned: (field: Disowned) => void;
}

export interface Migration {
  readonly tally: Tally;
  /** Why `storedVersions` was left as it is. Undefined after a success. */
  readonly problem: string | undefined;
}

async function rewriteAll(client: Client, target: Target, options: MigrateOptions, tally: Tally): Promise<void> {
  for await (const { items, remaining } of pagesOf(client, target.kind, PAGE_SIZE)) {
    const waiting = items.values();
    const work = async (): Promise<void> => {
      for (const metadata of waiting) {
        if (tally.gaveUp) return;
        await rewrite(client, target, metadata, options.dryRun).then(
          (result) => tally.add(result).forEach((it) => options.onDisowned(it)),
          (error) => tally.addFailure(`${keyOf(metadata)}: ${messageOf(error)}`),
        );
      }
    };
    await Promise.all(Array.from({ length: CONCURRENCY }, work));
    if (tally.gaveUp) return;
    options.onProgress(tally.seen, remaining === undefined ? undefined : tally.seen + remaining);
  }
}

function describeFailures({ failed, firstFailures, gaveUp }: Tally): string {
  const unlisted = failed - firstFailures.length;
  const lines = [...firstFailures, ...(unlisted > 0 ? [`and ${unlisted} more`] : [])];
  const heading = `${failed} could not be rewritten${gaveUp ? ", so the rest were not tried" : ""}:`;
  return [heading, ...lines].join("\n  ");
}

export function explainRefusal(error: unknown): string {
  const rights =
    "It takes get, list and patch on the kind and its status in all namespaces, get on the CRD (list, to find it by kind), and patch on customresourcedefinitions/status.";
  return isForbidden(error) ? `${messageOf(error)}\n${rights}` : messageOf(error);
}

export async function migrate(client: Client, target: Target, options: MigrateOptions): Promise<Migration> {
  const tally = new Tally();
  try {
    assertLossesAreVisible(target);
    await untilStorageIsTakenUp(client, target);
    await rewriteAll(client, target, options, tally);
    if (tally.failed > 0) return { tally, problem: describeFailures(tally) };
    await trimStoredVersions(client, target, options.dryRun);
    return { tally, problem: undefined };
  } catch (error) {
    return { tally, problem: explainRefusal(error) };
  }
}

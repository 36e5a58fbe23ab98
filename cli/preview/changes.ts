// What a run's dry writes come to, without the noise. Pure.
import { APPLIED_HASH } from "../../runtime/controller/children/desired-child.js";
import { JOB_TTL } from "../../runtime/controller/children/finished-jobs.js";
import { IMMUTABLE_HASH } from "../../runtime/controller/children/immutable-spec.js";
import { APPLIED_BY, CHILD_OF, OWNED_AS, OWNER } from "../../runtime/controller/children/child-owner.js";
import { formatPath, isObject, type JsonObject, jsonEqual, own } from "../../runtime/core/json.js";
import { isSecret } from "../../runtime/resource/kind.js";
import { LAST_APPLIED, type StoredObject } from "../../runtime/resource/metadata.js";
import type { Entry } from "../../tooling/simulation/simulated-server.js";
import { byName } from "../../tooling/simulation/named-lists.js";
import { restarts } from "./restarts.js";
import { HIDDEN, type SecretValues } from "../../tooling/simulation/secret-values.js";

export interface FieldChange {
  /** The items of a list whose items have names are named by those. */
  readonly path: string;
  /** Absent if there was no value. */
  readonly before?: unknown;
  readonly after?: unknown;
}

export interface Change {
  readonly action: "create" | "update" | "delete" | "recreate";
  /** For a second cluster, `<namespace>/<name>` of the Secret that leads there. */
  readonly cluster?: string;
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace: string | undefined;
  readonly name: string;
  readonly fields: readonly FieldChange[];
  /** Whether its running pods would be replaced. */
  readonly restarts: boolean;
}

const BOOKKEEPING = [APPLIED_BY, APPLIED_HASH, CHILD_OF, IMMUTABLE_HASH, JOB_TTL, LAST_APPLIED, OWNED_AS, OWNER];
const NEW_EACH_TIME = /(\.lastTransitionTime|\.controller-uid|\/controller-uid"\])$/;
const TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d/;

function contentOf(object: StoredObject | undefined, withStatus: boolean): JsonObject {
  if (!object) return {};
  const { apiVersion: _apiVersion, kind: _kind, metadata, status, ...rest } = object as StoredObject & JsonObject;
  const { finalizers, ownerReferences } = metadata;
  const [labels, annotations] = [metadata.labels, metadata.annotations].map((map = {}) =>
    Object.fromEntries(Object.entries(map).filter(([key]) => !BOOKKEEPING.includes(key))),
  );
  const owners = ownerReferences?.map(({ apiVersion, kind, name }) => `${apiVersion} ${kind} ${name}`);
  return {
    metadata: { labels, annotations, finalizers, ownerReferences: owners },
    ...rest,
    status: withStatus ? status : undefined,
  };
}

/** Order has a meaning in `env` and `initContainers`, and none in a status. */
function reordering(old: readonly string[], next: readonly string[], path: string): FieldChange[] {
  const kept = new Set(old.filter((name) => next.includes(name)));
  const [before, after] = [old, next].map((names) => names.filter((name) => kept.has(name)));
  return path.startsWith("status") || jsonEqual(before, after) ? [] : [{ path: `${path} (order)`, before, after }];
}

/** Undefined unless both are maps, or both are lists of named items. */
function differencesInside(before: unknown, after: unknown, path: string): FieldChange[] | undefined {
  const [oldItems, newItems] = [byName(before ?? []), byName(after ?? [])];
  if (oldItems && newItems) {
    const [old, next] = [[...oldItems.keys()], [...newItems.keys()]];
    return [
      ...[...new Set([...old, ...next])].flatMap((name) =>
        differences(oldItems.get(name), newItems.get(name), `${path}[${name}]`),
      ),
      ...reordering(old, next, path),
    ];
  }
  const [old, next] = [before ?? {}, after ?? {}];
  if (!isObject(old) || !isObject(next)) return undefined;
  const pathOf = (key: string): string => `${path}${formatPath(["_", key]).slice(1)}`.replace(/^\./, "");
  return Object.keys({ ...old, ...next }).flatMap((key) => differences(own(old, key), own(next, key), pathOf(key)));
}

function differences(before: unknown, after: unknown, path: string): FieldChange[] {
  if (jsonEqual(before, after)) return [];
  const isNewTime =
    path.startsWith("status") && typeof before === "string" && TIME.test(before) && TIME.test(String(after));
  if (isNewTime || NEW_EACH_TIME.test(path)) return [];
  const inside = differencesInside(before, after, path);
  if (!inside) return [{ path, before, after }];
  // An empty value such as `emptyDir: {}` has nothing to show inside, and still means something.
  const isEmptyValue = inside.length === 0 && (before === undefined || after === undefined);
  return isEmptyValue && !/^(status|metadata)/.test(path) ? [{ path, before, after }] : inside;
}

/** What a Secret's value replaces is likely an older one, which no Secret holds now. So that is hidden too. */
function withoutSecrets(fields: readonly FieldChange[], isOfSecret: boolean, secrets: SecretValues): FieldChange[] {
  const movedToSecrets = new Set(
    fields.flatMap(({ path }) => /^(.*\.value)From\.secretKeyRef\b/.exec(path)?.[1] ?? []),
  );
  const hidden = (value: unknown): string | undefined => (value === undefined ? undefined : HIDDEN);
  return fields.map(({ path, before, after }) => {
    const isData = isOfSecret && /^(data|stringData)\b/.test(path);
    const shownAfter = isData ? hidden(after) : secrets.hiddenIn(after);
    const wasSecret = isData || movedToSecrets.has(path) || !jsonEqual(after, shownAfter);
    return {
      path: secrets.hiddenIn(path),
      before: wasSecret ? hidden(before) : secrets.hiddenIn(before),
      after: shownAfter,
    };
  });
}

function actionOf({ live, now, deleted }: Entry): Change["action"] {
  if (!now) return "delete";
  if (!live) return "create";
  return deleted ? "recreate" : "update";
}

export function changeOf(entry: Entry, secrets: SecretValues): Change[] {
  const { live, now } = entry;
  const object = now ?? live;
  if (!object) return [];
  const action = actionOf(entry);
  const isUpdate = action === "update";
  const fields = now ? differences(contentOf(live, isUpdate), contentOf(now, isUpdate), "") : [];
  if (isUpdate && fields.length === 0) return [];
  const { apiVersion, kind, metadata } = object;
  return [
    {
      action,
      apiVersion,
      kind,
      namespace: metadata.namespace,
      // A name that the cluster has already is no secret.
      name: live ? metadata.name : secrets.hiddenIn(metadata.name),
      fields: withoutSecrets(fields, isSecret(object), secrets),
      restarts: restarts(entry),
    },
  ];
}

/** What follows an object's name. It is empty for the resource's own cluster. */
export function inCluster(cluster: string | undefined): string {
  return cluster === undefined ? "" : ` in the cluster of ${cluster}`;
}

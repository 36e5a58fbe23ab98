import type { Client } from "../runtime/client/client.js";
import { messageOf } from "../runtime/core/errors.js";
import type { JsonObject } from "../runtime/core/json.js";
import { isInvalid } from "../runtime/core/predicates.js";
import { readObjects } from "../tooling/manifest/files.js";
import { InputError } from "../tooling/manifest/input-error.js";
import type { Kind, ObjectInit } from "../runtime/resource/kind.js";
import type { StoredObject } from "../runtime/resource/metadata.js";
import { discoverKind } from "../runtime/client/discovery.js";

/** Tests share a cluster, so a cluster-scoped object takes the name of its sandbox, unless its schema fixes the name. */
export function createSubject(client: Client, kind: Kind, object: ObjectInit): Promise<StoredObject> {
  if (kind.scope === "Namespaced") return client.create(kind, object);
  const renamed = { ...object, metadata: { ...object.metadata, name: client.namespace } };
  return client
    .create(kind, renamed)
    .catch((error: unknown) => (isInvalid(error) ? client.create(kind, object) : Promise.reject(error)));
}

function noSubject(file: string, objects: readonly ObjectInit[], { apiVersion, kind }: Kind): InputError {
  const other = objects.find((object) => object.kind === kind)?.apiVersion;
  const fix = other ? ` Its ${kind} is ${other}: move it to ${apiVersion}, or give that version's class.` : "";
  return new InputError(`${file} holds no ${apiVersion} ${kind}.${fix}`);
}

/** One resource, and the objects that it needs. None names a namespace. */
export interface Sample {
  /** The file, for messages. */
  readonly source: string;
  readonly subject: ObjectInit;
  readonly others: readonly ObjectInit[];
}

/** The subject is the first `kind`. */
export async function readSample(kind: Kind, given: string | readonly ObjectInit[]): Promise<Sample> {
  const source = typeof given === "string" ? given : "the sample";
  const objects = (typeof given === "string" ? await readObjects(given) : given).map((object: ObjectInit) => ({
    ...object,
    metadata: { ...object.metadata, namespace: undefined },
  }));
  const subject = objects.find((object) => object.kind === kind.kind && object.apiVersion === kind.apiVersion);
  if (!subject) throw noSubject(source, objects, kind);
  return { source, subject, others: objects.filter((it) => it !== subject) };
}

export async function applyBeside(client: Client, object: ObjectInit, source: string): Promise<void> {
  const kind = await discoverKind(client, object.apiVersion ?? "", object.kind ?? "");
  if (!kind) {
    throw new InputError(
      `${source}: the test cluster has no ${object.apiVersion} ${object.kind}. List its CRD in readCrds.`,
    );
  }
  await client.apply(kind, object, { force: true });
}

/** A resource without its `apiVersion`, `kind`, `metadata` and `status`. */
export function contentOf(object: object): JsonObject {
  const {
    apiVersion: _apiVersion,
    kind: _kind,
    metadata: _metadata,
    status: _status,
    ...content
  } = object as JsonObject;
  return content;
}

/** Puts a file's objects into the client's namespace. The first `kind` goes last, after what it may depend on. */
export async function createSample(client: Client, kind: Kind, file: string): Promise<StoredObject> {
  const { subject, others } = await readSample(kind, file);
  try {
    for (const object of others) await applyBeside(client, object, file);
    return await createSubject(client, kind, subject);
  } catch (error) {
    throw isInvalid(error)
      ? new InputError(`Fill in ${file}. The server refuses it as it is: ${messageOf(error)}`)
      : error;
  }
}

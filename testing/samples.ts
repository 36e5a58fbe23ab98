import type { Client } from "../runtime/client/client.js";
import { messageOf } from "../runtime/core/errors.js";
import { isInvalid } from "../runtime/core/predicates.js";
import { readObjects } from "../tooling/manifest/files.js";
import { InputError } from "../tooling/manifest/input-error.js";
import type { Kind, ObjectInit } from "../runtime/resource/kind.js";
import type { StoredObject } from "../runtime/resource/metadata.js";
import { discoverKind } from "../runtime/client/discovery.js";

/** Tests share a cluster, so a cluster-scoped object takes the name of its sandbox, unless its schema fixes the name. */
function createSubject(client: Client, kind: Kind, object: ObjectInit): Promise<StoredObject> {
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

/** Puts a file's objects into the client's namespace. The first `kind` goes last, after what it may depend on. */
export async function createSample(client: Client, kind: Kind, file: string): Promise<StoredObject> {
  const objects = (await readObjects(file)).map((object: ObjectInit) => ({
    ...object,
    metadata: { ...object.metadata, namespace: undefined },
  }));
  const subject = objects.find((object) => object.kind === kind.kind && object.apiVersion === kind.apiVersion);
  if (!subject) throw noSubject(file, objects, kind);
  try {
    for (const object of objects.filter((it) => it !== subject)) {
      const its = await discoverKind(client, object.apiVersion ?? "", object.kind ?? "");
      if (!its) {
        throw new InputError(
          `${file}: the test cluster has no ${object.apiVersion} ${object.kind}. List its CRD in readCrds.`,
        );
      }
      await client.apply(its, object, { force: true });
    }
    return await createSubject(client, kind, subject);
  } catch (error) {
    throw isInvalid(error)
      ? new InputError(`Fill in ${file}. The server refuses it as it is: ${messageOf(error)}`)
      : error;
  }
}

// Edits and deletes children as a person would, and waits for the controller to put them right.
// Promise: it asks only for what the controller has shown that it wants. A child that a run at rest does not apply,
// and a value that differs between clean runs, are left alone.
import type { Client } from "../../runtime/client/client.js";
import { discoverKind } from "../../runtime/client/discovery.js";
import { ApiError } from "../../runtime/core/errors.js";
import { formatPath, valueAt } from "../../runtime/core/json.js";
import { isSecret, type Kind, sameKind } from "../../runtime/resource/kind.js";
import {
  CustomResourceDefinition,
  Job,
  Namespace,
  PersistentVolume,
  PersistentVolumeClaim,
  Pod,
} from "../../runtime/resource/kinds.generated.js";
import { controllerOf, describe, type StoredObject } from "../../runtime/resource/metadata.js";
import type { Sandbox } from "../sandbox.js";
import type { ApplyLog, Asked } from "./apply-log.js";
import { editableFields, editedValue, type Field, occurrences, pointerTo } from "./edits.js";
import type { Tampering } from "./faults.js";
import { type Expectation, nameInSnapshot, neutralText } from "./snapshot.js";

/** Each edit costs a repair, and perhaps a rollout. */
const EDITS_PER_CHILD = 3;
/** Applying these again does not bring back what they held, or repeats work that was to be done once. */
const IRREPLACEABLE: readonly Kind[] = [
  Namespace,
  PersistentVolume,
  PersistentVolumeClaim,
  CustomResourceDefinition,
  Job,
  Pod,
];

/** A child, with the client for its cluster. */
interface Target {
  readonly client: Client;
  readonly kind: Kind;
  readonly child: StoredObject;
  readonly path: string;
  /** In a snapshot. */
  readonly name: string;
}

function editedFor(kind: Kind, { path, value }: Field): string | number {
  const isEncoded = path[0] === "binaryData" || (isSecret(kind) && path[0] === "data");
  if (!isEncoded) return editedValue(value);
  const text = Buffer.from(String(value), "base64").toString("latin1");
  return Buffer.from(String(editedValue(text)), "latin1").toString("base64");
}

/** The server stores a quantity as text, even if it was sent as a number. */
function asStoredIn(child: StoredObject | undefined, sent: Field): Field {
  const text = String(sent.value);
  return valueAt(child, sent.path) === text ? { ...sent, value: text } : sent;
}

export class Tamperer {
  readonly #sandbox: Sandbox;
  readonly #log: ApplyLog;
  readonly #expectation: Expectation;

  /** `log` holds just the applies of a run at rest. */
  constructor(sandbox: Sandbox, log: ApplyLog, expectation: Expectation) {
    this.#sandbox = sandbox;
    this.#log = log;
    this.#expectation = expectation;
  }

  /** Takes the children among `objects` in turn. False if there was nothing to tamper with. */
  async tamper(type: Tampering, objects: readonly (readonly [string, StoredObject])[]): Promise<boolean> {
    let count = 0;
    for (const [path, object] of objects) {
      const asked = this.#log.askedOf(path, object);
      const name = nameInSnapshot(this.#sandbox, path, object);
      if (!asked || !this.#expectation.hasStable(name) || object.metadata.deletionTimestamp) continue;
      const client = await this.#sandbox.clientFor(path);
      const kind = asked.kind ?? (await discoverKind(client, object.apiVersion, object.kind));
      if (!kind) continue;
      const target = { client, kind, child: object, path, name };
      count += await (type === "hand-edit" ? this.#edit(target, asked) : this.#delete(target, asked));
    }
    return count > 0;
  }

  async #edit(target: Target, { body }: Asked): Promise<number> {
    const { client, kind, child, path } = target;
    let count = 0;
    for (const sent of editableFields(body)) {
      if (count === EDITS_PER_CHILD) break;
      const before = await client.get(kind, child.metadata);
      const field = asStoredIn(before, sent);
      if (!before || !this.#isPredictable(target, field) || !(await this.#canEdit(target, before, field))) continue;
      await this.#patch(target, field, editedFor(kind, field), { dryRun: false });
      await this.#expectRepair(
        `${formatPath(field.path)} of ${describe(kind, child.metadata)} was edited`,
        async () => {
          // A controller may take the value from the child on purpose, as with replicas that an autoscaler sets.
          const hasGivenWay = occurrences(this.#log.askedOf(path, child)?.body, sent) < occurrences(body, sent);
          const now = await client.get(kind, child.metadata);
          return hasGivenWay || occurrences(now, field) >= occurrences(before, field);
        },
      );
      count++;
    }
    return count;
  }

  async #delete(target: Target, { body, once }: Asked): Promise<number> {
    const { client, kind, child } = target;
    const objects = [...(await this.#sandbox.objects()).values()];
    const { uid, finalizers = [] } = child.metadata;
    const hasChildren = objects.some((object) => controllerOf(object)?.uid === uid);
    const holdsGeneratedData = editableFields(body).some(
      (field) => field.path[0] === "data" && !this.#isPredictable(target, field),
    );
    const isIrreplaceable = IRREPLACEABLE.some((other) => sameKind(other, kind));
    if (isIrreplaceable || once.paths.length > 0 || holdsGeneratedData || hasChildren || finalizers.length > 0) {
      return 0;
    }

    const before = await client.get(kind, child.metadata);
    if (!before || !(await client.delete(kind, child.metadata))) return 0;
    await this.#expectRepair(`${describe(kind, child.metadata)} was deleted`, async () => {
      const now = await client.get(kind, child.metadata);
      return now !== undefined && now.metadata.uid !== before.metadata.uid;
    });
    return 1;
  }

  #isPredictable({ name }: Target, { path }: Field): boolean {
    return this.#expectation.compares(name, neutralText(this.#sandbox, formatPath(path)));
  }

  /** A number must be free to go down too, or the server could refuse the repair. */
  async #canEdit(target: Target, child: StoredObject, field: Field): Promise<boolean> {
    const { path, value } = field;
    if (valueAt(child, path) !== value) return false;
    for (const other of typeof value === "number" ? [value + 1, value - 1] : [editedFor(target.kind, field)]) {
      try {
        const answer = await this.#patch(target, field, other, { dryRun: true });
        if (valueAt(answer, path) === value) return false;
      } catch (error) {
        if (error instanceof ApiError && error.code < 500) return false;
        throw error;
      }
    }
    return true;
  }

  #patch(
    { client, kind, child }: Target,
    { path }: Field,
    value: unknown,
    options: { dryRun: boolean },
  ): Promise<StoredObject> {
    const body = [{ op: "replace", path: pointerTo(path), value }];
    return client.patch(kind, child.metadata, {
      type: "json",
      body,
      fieldManager: "by-hand",
      ...options,
    });
  }

  async #expectRepair(what: string, isRepaired: () => Promise<boolean>): Promise<void> {
    await this.#sandbox.waitFor(async () => {
      if (await isRepaired()) return true;
      throw new Error(`${what} by hand, and has not been put right`);
    });
    await this.#sandbox.settle();
  }
}

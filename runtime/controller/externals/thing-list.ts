// One resource's outside things, as its record lists them, and the claims on their keys.
// Promise: a record that was lost is never taken for a resource that has made nothing.
import { randomUUID } from "node:crypto";
import { jsonEqual } from "../../core/json.js";
import { describe, keyOf, type StoredObject } from "../../resource/metadata.js";
import { externalsName } from "../define/definition.js";
import { Superseded, Waiting } from "../define/early-exits.js";
import { describeThing, type Thing } from "../records/things.js";
import { annotateCommand } from "../records/annotations.js";
import { BatchedEdits } from "./batched-edits.js";
import type { Claimant } from "./claims.js";
import type { ExternalsRun } from "./contract.js";
import type { ControllerExternals } from "./controller-externals.js";

/** The rest of a ConfigMap's 1 MiB is for the ids that creates give, and for the record's other entries. */
const MAX_KIB = 512;
const MAX_THINGS = 1000;

function assertRoomFor(thing: Thing, things: readonly Thing[]): void {
  if (things.length < MAX_THINGS && Buffer.byteLength(JSON.stringify([...things, thing])) <= MAX_KIB * 1024) return;
  const limit = `a resource can have ${MAX_THINGS} outside things, in ${MAX_KIB} KiB of its record`;
  throw new Waiting("TooManyThings", `No more is made, as ${limit}. Spread them over several resources.`);
}

export class ThingList {
  readonly #controller: ControllerExternals;
  readonly #run: ExternalsRun;
  readonly #edits = new BatchedEdits(() => this.#run.record);

  constructor(controller: ControllerExternals, run: ExternalsRun) {
    this.#controller = controller;
    this.#run = run;
  }

  /** Oldest first. */
  get all(): readonly Thing[] {
    return this.#run.record.known().externals?.things ?? [];
  }

  /** Whether the resource has had a record that is no longer there. */
  get isIncomplete(): boolean {
    return this.#annotatedId !== undefined && this.#annotatedId !== this.#run.record.known().externals?.id;
  }

  /** For digests in the record. It is on the resource alone. */
  get salt(): string {
    return this.#annotation[2] ?? "";
  }

  get lostRecord(): Waiting {
    const command = annotateCommand(this.#run, `${externalsName(this.#run.definition)}-`);
    return new Waiting(
      "RecordLost",
      `The record of its outside things is lost, so some may exist unknown to the operator. Restore the record, or go on without it: ${command}`,
    );
  }

  find({ external, key }: Pick<Thing, "external" | "key">): Thing | undefined {
    return this.all.find((it) => it.external === external && it.key === key);
  }

  /** Gives the resource once it has a record, and says so. */
  async open(): Promise<StoredObject> {
    const { record, object, definition, ownClient } = this.#run;
    // While the resource failed our filter, another installation may have written its record.
    const mayBeOld = definition.filter !== undefined && !this.#controller.hasBegun(this.#run);
    if (this.isIncomplete || (mayBeOld && !this.#controller.host.isDry)) await record.read();
    this.#controller.began(this.#run);
    if (this.#annotatedId !== undefined) return object;
    await this.#edits.make((things) => things);
    const { name, uid } = object.metadata;
    const annotations = { [externalsName(definition)]: `${name}/${record.known().externals?.id}/${randomUUID()}` };
    return ownClient.patch(definition.kind, object.metadata, {
      type: "merge",
      body: { metadata: { uid, annotations } },
      fieldManager: "",
    });
  }

  /** Lists a new thing as the newest, and notes that it takes the place of those that are `replaced`. */
  async add(thing: Thing, replaced: readonly Thing[]): Promise<void> {
    await this.#edits.make((things) => {
      const isListed = things.some((it) => it.external === thing.external && it.key === thing.key);
      if (isListed) throw new Superseded("the resource's record has changed");
      assertRoomFor(thing, things);
      return [
        ...things.map((it) =>
          replaced.some(({ mark }) => mark === it.mark) ? { ...it, replaced: true as const } : it,
        ),
        thing,
      ];
    });
  }

  /** It throws if the record no longer has `old` as it is. */
  async replace(old: Thing, next: Thing): Promise<Thing> {
    if (!jsonEqual(old, next)) await this.#edit(old, [next]);
    return next;
  }

  /** Another resource can then have its key. */
  async remove(thing: Thing): Promise<void> {
    await this.#edit(thing, []);
    this.#run.thingProgress.delete(describeThing(thing));
    this.#controller.released(thing);
    if (!this.#controller.host.isDry) await this.#controller.claims?.release(thing, this.#claimant);
  }

  /** The other resource that holds the thing's key, if one does. */
  async holderOf(thing: Thing): Promise<string | undefined> {
    return this.#noteWait(thing, await this.#controller.claims?.holderOf(thing, this.#claimant));
  }

  /** For a thing that is listed. Gives the other resource that holds its key, if one does. */
  async claim(thing: Thing): Promise<string | undefined> {
    if (this.#controller.host.isDry) return this.holderOf(thing);
    return this.#noteWait(thing, await this.#controller.claims?.take(thing, this.#claimant));
  }

  #noteWait(thing: Thing, holder: string | undefined): string | undefined {
    const { object, ownClient } = this.#run;
    if (holder !== undefined) this.#controller.waitsFor(thing, keyOf(object.metadata), ownClient.clock.elapsedMs());
    return holder;
  }

  get #claimant(): Claimant {
    const { record, object } = this.#run;
    return { record: record.location(), resource: describe(object, object.metadata) };
  }

  /** A copy of a resource under another name has made nothing. */
  get #annotatedId(): string | undefined {
    const [name, id] = this.#annotation;
    return name === this.#run.object.metadata.name ? id : undefined;
  }

  /** The resource's name, the id of its record's list, and the salt. */
  get #annotation(): string[] {
    const { object, definition } = this.#run;
    return object.metadata.annotations?.[externalsName(definition)]?.split("/") ?? [];
  }

  #edit(old: Thing, next: readonly Thing[]): Promise<void> {
    return this.#edits.make((things) => {
      const index = things.findIndex((it) => jsonEqual(it, old));
      if (index < 0) throw new Superseded(`the record of ${describeThing(old)} has changed`);
      return things.toSpliced(index, 1, ...next);
    });
  }
}

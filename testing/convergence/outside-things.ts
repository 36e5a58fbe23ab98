// Follows the outside things of one run of a scenario, by the calls that reached the user's functions.
import type { Client } from "../../runtime/client/client.js";
import type { Controller } from "../../runtime/controller/define/definition.js";
import type { OutsideCall } from "../../runtime/controller/externals/contract.js";
import { decodeRecord, recordSelector } from "../../runtime/controller/records/format.js";
import { describeThing, type Thing } from "../../runtime/controller/records/things.js";
import { valueAt } from "../../runtime/core/json.js";
import { ConfigMap } from "../../runtime/resource/kinds.generated.js";

interface Made extends Pick<Thing, "external" | "key" | "mark" | "id"> {
  /** Until then, a `find` that misses it does not show that it has gone. */
  hasBeenFound: boolean;
}

export class OutsideThings {
  readonly #controllers: readonly Controller[];
  /** Those that exist, as far as the calls show. */
  #made: Made[] = [];
  readonly #doubled: string[] = [];
  readonly #changes: string[] = [];

  constructor(controllers: readonly Controller[]) {
    this.#controllers = controllers;
  }

  /** Each create, update and delete so far. */
  get changes(): readonly string[] {
    return this.#changes;
  }

  /** The user's function has given this answer, whether or not the operator gets it. */
  called(call: OutsideCall, answer: unknown): void {
    if (call.verb !== "find") this.#changes.push(`${call.verb} ${describeThing(call)}`);
    if (call.verb === "create") this.#created(call, valueAt(answer, ["id"]));
    if (call.verb !== "find") return;
    const isAsked = (made: Made): boolean =>
      made.mark === call.mark && (call.id === undefined || call.id === (made.id ?? call.id));
    if (answer) for (const made of this.#made.filter(isAsked)) made.hasBeenFound = true;
    else this.#made = this.#made.filter((made) => !(isAsked(made) && made.hasBeenFound));
  }

  spared({ mark }: Thing): void {
    this.#made = this.#made.filter((made) => made.mark !== mark);
  }

  /** Ask at rest. A thing that exists and is in no record will never be deleted. */
  async problems(admin: Client, namespace: string): Promise<string[]> {
    const lists = this.#controllers.map(async ({ definition }) => {
      if (definition.externals.length === 0) return [];
      const { items } = await admin.list(ConfigMap, { namespace, labelSelector: recordSelector(definition) });
      return items.flatMap((item) => decodeRecord(definition, "", item)?.entries.externals?.things ?? []);
    });
    const recorded = new Set((await Promise.all(lists)).flat().map(({ mark }) => mark));
    const left = this.#made.filter(({ mark }) => !recorded.has(mark));
    return [...this.#doubled, ...left.map((made) => `${describeThing(made)} is left behind`)];
  }

  #created(call: OutsideCall, answeredId: unknown): void {
    const id = typeof answeredId === "string" || typeof answeredId === "number" ? String(answeredId) : undefined;
    const earlier = this.#made.find((made) => describeThing(made) === describeThing(call));
    const externals = this.#controllers.flatMap(({ definition }) => definition.externals);
    const isByKey = externals.find(({ name }) => name === call.external)?.foundBy === "key";
    const isSame = earlier && (id === undefined ? isByKey : id === earlier.id);
    if (earlier && !isSame) this.#doubled.push(`${describeThing(call)} was made twice`);
    this.#made = [...this.#made.filter((made) => !(isSame && made === earlier)), { ...call, id, hasBeenFound: false }];
  }
}

// The want of a repeatable create, for as long as its result is unknown.
// Only the same create gives the thing's id, and by then the spec may have changed, or the resource be on its way out.
// A want may hold a password, so it lies in a Secret beside the records, and not in one.
import type { Client } from "../../client/client.js";
import { isAlreadyExists } from "../../core/predicates.js";
import { Secret } from "../../resource/kinds.generated.js";
import type { ObjectRef } from "../../resource/metadata.js";
import { SAVED_WANT } from "../records/format.js";
import { ownedBy, type RecordLocation } from "../records/resource-record.js";
import type { Thing } from "../records/things.js";

const DATA_KEY = "want.json";

export class SavedWants {
  readonly #client: Client;
  readonly #namespace: string;

  constructor(client: Client, namespace: string) {
    this.#client = client;
    this.#namespace = namespace;
  }

  /** Only for a thing of which no create is in doubt. */
  async save(thing: Thing, want: unknown, record: RecordLocation): Promise<void> {
    const metadata = { ...this.#refOf(thing), labels: { [SAVED_WANT]: "v1" }, ...ownedBy(record) };
    const create = (): Promise<unknown> =>
      this.#client.create(Secret, { metadata, stringData: { [DATA_KEY]: JSON.stringify({ want }) } });
    await create().catch(async (error: unknown) => {
      if (!isAlreadyExists(error)) throw error;
      await this.remove(thing);
      await create();
    });
  }

  async read(thing: Thing): Promise<{ readonly want: unknown } | undefined> {
    const encoded = (await this.#client.get(Secret, this.#refOf(thing)))?.data?.[DATA_KEY];
    return encoded ? (JSON.parse(Buffer.from(encoded, "base64").toString()) as { want: unknown }) : undefined;
  }

  async remove(thing: Thing): Promise<void> {
    await this.#client.delete(Secret, this.#refOf(thing));
  }

  #refOf({ mark }: Thing): ObjectRef {
    return { name: `kubewright-want-${mark}`, namespace: this.#namespace };
  }
}

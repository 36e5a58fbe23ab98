// Externals as a preview has them. Their `create`, `update` and `delete` are only noted, and `find` is called only if
// that is allowed. Otherwise a thing is taken to be as its record says.
import type { ExternalCall, ExternalDefinition, Found } from "../../runtime/controller/define/external.js";
import { describeThing, type Thing } from "../../runtime/controller/records/things.js";
import { isObject } from "../../runtime/core/json.js";
import type { PreviewAttempt } from "./preview-attempt.js";

const NOT_LOOKED_AT =
  "Its outside things were judged from the record, and may have changed or gone. To look at them, give --allow-side-effects.";
const NEW_ID = "(not made yet)";

export class PreviewedExternal {
  readonly #real: ExternalDefinition;
  readonly #attempt: PreviewAttempt;
  readonly #recorded: readonly Thing[];
  readonly #mayFind: boolean;
  // Both by key.
  readonly #wants = new Map<string, unknown>();
  readonly #changed = new Map<string, Found<unknown> | undefined>();
  readonly #assumed = new WeakSet<object>();

  constructor(real: ExternalDefinition, attempt: PreviewAttempt, recorded: readonly Thing[], mayFind: boolean) {
    this.#real = real;
    this.#attempt = attempt;
    this.#recorded = recorded.filter(({ external }) => external === real.name);
    this.#mayFind = mayFind;
  }

  get definition(): ExternalDefinition {
    const real = this.#real;
    const { isCurrent, isReady } = real;
    const isAssumed = (state: unknown): boolean => this.#assumed.has(state as object);
    return {
      ...real,
      key: (want) => {
        const key = real.key(want);
        this.#wants.set(key, want);
        return key;
      },
      find: (call) => this.#find(call),
      create: (_want, call) => this.#change("create", { ...call, id: real.foundBy === "id" ? NEW_ID : undefined }),
      ...(real.update && { update: (_want, call) => this.#change("update", call) }),
      delete: (call) => this.#change("delete", call),
      ...(isCurrent && { isCurrent: (want, state) => isAssumed(state) || isCurrent(want, state) }),
      ...(isReady && { isReady: (state) => isAssumed(state) || isReady(state) }),
    };
  }

  async #find(call: ExternalCall): Promise<Found<unknown> | undefined> {
    if (this.#changed.has(call.key)) return this.#changed.get(call.key);
    if (this.#mayFind) return this.#real.find(call);
    this.#attempt.doubt(NOT_LOOKED_AT);
    const { stage, accepted } = this.#recorded.find(({ key }) => key === call.key) ?? {};
    if (accepted !== undefined) return { ...this.#asWanted(call), id: accepted || undefined, mark: undefined };
    return stage === "made" || stage === "seen" ? this.#asWanted(call) : undefined;
  }

  #change(verb: "create" | "update" | "delete", call: ExternalCall): { readonly id: string | undefined } {
    const thing = describeThing({ external: this.#real.name, key: call.key });
    this.#attempt.wouldCall(verb, thing);
    if (this.#real.isReady && verb !== "delete") this.#attempt.doubt(`The run may have to wait for ${thing}.`);
    this.#changed.set(call.key, verb === "delete" ? undefined : this.#asWanted(call));
    return { id: call.id };
  }

  /** Its state has the fields of its want. Code that looks further stops the preview, as it would go on from a guess. */
  #asWanted({ key, id, mark }: ExternalCall): Found<unknown> {
    const want = this.#wants.get(key);
    const stop = (): never => {
      const why = `it depends on the state of ${describeThing({ external: this.#real.name, key })}`;
      this.#attempt.stops.push(why);
      throw new Error(why);
    };
    const state = new Proxy(isObject(want) ? { ...want } : {}, {
      get: (known, field): unknown => (field in known || field === "then" ? Reflect.get(known, field) : stop()),
      ownKeys: stop,
    });
    this.#assumed.add(state);
    return { state, id, mark };
  }
}

import { OnceFields } from "../../runtime/controller/children/once-fields.js";
import type { ChildOptions } from "../../runtime/controller/define/context-types.js";
import type { Controller, Definition } from "../../runtime/controller/define/definition.js";
import { readManifests } from "../../runtime/controller/inventory/manifests.js";
import { cloneJson, type JsonObject } from "../../runtime/core/json.js";
import { isSecret, type Kind, objectId } from "../../runtime/resource/kind.js";
import type { ObjectRef, StoredObject, StringMap } from "../../runtime/resource/metadata.js";
import { REMOTE } from "../fault-injector.js";

export interface Asked {
  /** The fields that would be made anew with the child. */
  readonly once: OnceFields;
  /** Undefined if it was found at run time. */
  readonly kind: Kind | undefined;
  /** As the controller gave it, but with a Secret's `stringData` where the server keeps it, and no `once` fields. */
  readonly body: JsonObject;
}

interface Applier {
  readonly apply: (kind: Kind, body: JsonObject, options?: ChildOptions) => Promise<StoredObject>;
  readonly keep: (kind: Kind, ref: string | ObjectRef) => void;
  readonly applyAll: (objects: unknown, options: unknown) => Promise<StoredObject[]>;
  /** Only `ctx` has it. */
  readonly cluster: (options: unknown) => Promise<Applier>;
}

function asStored(kind: Pick<Kind, "apiVersion" | "kind">, given: JsonObject): JsonObject {
  const body = cloneJson(given);
  if (!isSecret(kind)) return body;
  const { stringData, data, ...rest } = body as { stringData?: StringMap; data?: StringMap };
  const encoded = Object.entries(stringData ?? {}).map(([key, text]) => [key, Buffer.from(text).toString("base64")]);
  return { ...rest, data: { ...data, ...(Object.fromEntries(encoded) as StringMap) } };
}

/** What controllers last asked each child to be. Requests do not show that, as most applies need none. */
export class ApplyLog {
  readonly #asked = new Map<string, Asked>();
  readonly #kept = new Set<string>();

  /** The same controller, with each `ctx.apply` and `ctx.applyAll` that succeeds noted here. */
  watching(controller: Controller): Controller {
    const { definition } = controller;
    const reconcile: Definition["reconcile"] = (object, ctx) =>
      definition.reconcile(object, this.#noting(ctx as Applier, ""));
    return { ...controller, definition: { ...definition, reconcile } };
  }

  askedOf(path: string, child: StoredObject): Asked | undefined {
    return this.#asked.get((path.startsWith(REMOTE) ? REMOTE : "") + objectId(child, child.metadata));
  }

  wasKept({ kind, metadata }: StoredObject): boolean {
    return this.#kept.has(`${kind} ${metadata.name}`);
  }

  clear(): void {
    this.#asked.clear();
  }

  #noting(ctx: Applier, place: string): Applier {
    const apply: Applier["apply"] = async (kind, body, options) => {
      const child = await ctx.apply(kind, body, options);
      const once = new OnceFields(kind, options?.once);
      this.#asked.set(place + objectId(kind, child.metadata), { kind, once, body: once.without(asStored(kind, body)) });
      return child;
    };
    const applyAll: Applier["applyAll"] = async (objects, options) => {
      const children = await ctx.applyAll(objects, options);
      // The children come in the order of their manifests.
      for (const [index, { object }] of readManifests(objects, { groups: "*" }).entries()) {
        const child = children[index] as StoredObject;
        const body = asStored(child, object as unknown as JsonObject);
        this.#asked.set(place + objectId(child, child.metadata), {
          kind: undefined,
          once: new OnceFields(child as unknown as Kind),
          body,
        });
      }
      return children;
    };
    const keep: Applier["keep"] = (kind, ref) => {
      ctx.keep(kind, ref);
      this.#kept.add(`${kind.kind} ${typeof ref === "string" ? ref : ref.name}`);
    };
    const cluster: Applier["cluster"] = async (options) => this.#noting(await ctx.cluster(options), REMOTE);
    const noting = { apply, applyAll, keep, cluster };
    return new Proxy(ctx, {
      get: (target, key): unknown => Reflect.get(Object.hasOwn(noting, key) ? noting : target, key),
    });
  }
}

import { isKind } from "../../controller/define/declared-kinds.js";
import type { Webhook } from "../../operator/webhooks.js";
import { type Init, type Kind, kindId, resourceName, sameKind } from "../../resource/kind.js";
import { serve } from "../lazy-serve.js";
import type { Incomplete, Unchecked } from "../unchecked.js";
import { checkWrite } from "./check-write.js";
import type { ClassSchema, ConversionDefinition, Converter, Version } from "./definition.js";
import { bodyShapeOf } from "./shape.js";

/** An object without its `apiVersion`, `kind` and `metadata`. */
type Body<K extends Kind> = {
  [Key in keyof Init<K> as Exclude<Key, "apiVersion" | "kind" | "metadata">]: Init<K>[Key];
};

/**
 * Both are pure and synchronous, and never refuse a value. The server also sends parts of objects, so any field may be absent.
 * What a result's version does not declare is dropped, and what would be lost on the way back is kept for you.
 */
export interface Converters<S extends Kind, Hub extends Kind> {
  readonly toHub: (object: Unchecked<Body<S>>) => Incomplete<Body<Hub>>;
  readonly fromHub: (object: Unchecked<Body<Hub>>) => Incomplete<Body<S>>;
}

/** How one version converts to and from the hub. Get one from `spoke`. */
export interface Spoke<Hub extends Kind> {
  readonly kind: Kind;
  readonly hub: Hub;
  /** @internal */
  readonly toHub: Converter;
  /** @internal */
  readonly fromHub: Converter;
}

/** A conversion webhook. Make it the default export of a file in `src/webhooks`. */
export interface Conversion extends Webhook {
  /** @internal */
  readonly definition: ConversionDefinition;
}

/** Pairs a version with the hub. */
export function spoke<S extends Kind, Hub extends Kind>(
  kind: S,
  hub: Hub,
  converters: NoInfer<Converters<S, Hub>>,
): Spoke<Hub> {
  return { kind, hub, toHub: converters.toHub as Converter, fromHub: converters.fromHub as Converter };
}

function mistakeIn(hub: Kind, spokes: readonly Spoke<Kind>[]): string | undefined {
  const seen = new Set([kindId(hub)]);
  for (const { kind, hub: itsHub, toHub, fromHub } of spokes) {
    if (!isKind(kind) || !isKind(itsHub)) {
      return "each of spokes must be made by spoke(Version, Hub, { toHub, fromHub })";
    }
    if (!sameKind(kind, hub)) return `${kindId(kind)} is not a version of it`;
    if (kindId(itsHub) !== kindId(hub)) {
      return `the spoke ${kind.apiVersion} converts to ${itsHub.apiVersion}, which is not the hub`;
    }
    if (seen.has(kindId(kind))) return `${kind.apiVersion} is given twice`;
    if (typeof toHub !== "function" || typeof fromHub !== "function") {
      return `${kind.apiVersion} needs toHub and fromHub`;
    }
    seen.add(kindId(kind));
  }
  return undefined;
}

function versionOf(kind: Kind): Version {
  if (kind["~schema"] === undefined) {
    throw new TypeError(
      `The class of ${kindId(kind)} has no schema yet. Give the imported class itself to defineConversion, in a file in src/webhooks, and run: kubewright generate`,
    );
  }
  const name = kind.apiVersion.slice(kind.apiVersion.indexOf("/") + 1);
  const { "~storage": mayBeStorage = true, ...schema } = JSON.parse(kind["~schema"]) as ClassSchema;
  return { kind, name, schema, shape: bodyShapeOf(schema), mayBeStorage };
}

/** Defines how a kind converts between its versions. Each spoke converts to and from the hub, so choose the newest. */
export function defineConversion<Hub extends Kind>(
  hub: Hub,
  options: { readonly spokes: readonly NoInfer<Spoke<Hub>>[] },
): Conversion {
  if (!isKind(hub)) throw new TypeError("defineConversion takes a generated class first.");
  const mistake = mistakeIn(hub, options.spokes);
  if (mistake) throw new TypeError(`The conversion of ${hub.kind} is not valid: ${mistake}.`);
  const spokes = options.spokes.map(({ kind, toHub, fromHub }) => ({ ...versionOf(kind), toHub, fromHub }));
  const name = resourceName(hub);
  const definition: ConversionDefinition = {
    type: "conversion",
    name,
    kind: hub,
    hub: versionOf(hub),
    spokes,
    checkWrite: (write, json) => checkWrite(definition, write, json),
  };
  return { name, kind: hub, definition, serve };
}

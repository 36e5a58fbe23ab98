// Merges saved values into a converted object, which a client may have edited since they were saved.
import { groupBy } from "../../core/collections.js";
import { cloneJson, digest, isObject, type JsonObject, jsonEqual, own, setKey } from "../../core/json.js";
import { applyDefaults } from "../../schema/defaults.js";
import { fieldOf, type JsonSchema, type Path } from "../../schema/schema.js";
import { arrange, type Item } from "./arrange.js";
import { Attempt, type Change } from "./attempt.js";
import { holdsValue, identityIn, type ItemStep, type Loss, lossesOf } from "./losses.js";
import { type Matches, matchItems, matchRoundTrip, nameOf, uniquelyBy, unmatched } from "./match-items.js";

/** One value of the converted object, and the losses at and below it. */
interface Site {
  readonly now: unknown;
  readonly schema: JsonSchema;
  readonly path: Path;
  readonly losses: readonly Loss[];
  /** How many steps of the losses' paths lead here. */
  readonly depth: number;
  /** Set inside a value that was saved whole, whose `losses` were worked out from this annotation. */
  readonly origin: readonly Loss[] | undefined;
  /** Whether it is a field below the top level, and not an item or the value of a map. */
  readonly isInnerField: boolean;
}

const placeOf = ({ path, origin, losses }: Site): Pick<Change, "path" | "saved"> => ({ path, saved: origin ?? losses });
const stepOf = ({ path }: Loss, depth: number): ItemStep => path[depth] as ItemStep;

function byField(losses: readonly Loss[], depth: number): Map<string, Loss[]> {
  const inFields = losses.filter(({ path }) => typeof path[depth] === "string");
  return groupBy(inFields, ({ path }) => path[depth] as string);
}

function byItem(losses: readonly Loss[], depth: number): { step: ItemStep; losses: Loss[] }[] {
  const inItems = losses.filter(({ path }) => typeof path[depth] === "object");
  const groups = groupBy(inItems, (loss) => JSON.stringify(stepOf(loss, depth).keys));
  return [...groups.values()].map((group) => ({ step: stepOf(group[0] as Loss, depth), losses: group }));
}

/** The value that consists of these leaves alone. Undefined if there are none. */
function assemble(losses: readonly Loss[], depth: number): unknown {
  const leaves = losses.filter(({ was }) => was !== undefined);
  const here = leaves.find(({ path }) => path.length === depth);
  if (here || leaves.length === 0) return here?.was;
  const items = byItem(leaves, depth).sort((a, b) => a.step.index - b.step.index);
  if (items.length > 0) return items.map((item) => assembleItem(item.step, item.losses, depth + 1));
  return Object.fromEntries([...byField(leaves, depth)].map(([key, inner]) => [key, assemble(inner, depth + 1)]));
}

function assembleItem({ keys }: ItemStep, losses: readonly Loss[], depth: number): JsonObject {
  const given = Object.entries(keys).filter(([, value]) => value !== null);
  return { ...Object.fromEntries(given), ...(assemble(losses, depth) as JsonObject) };
}

/** Whether the server's defaults make `was` of `became`, so that nothing is lost without it. */
function defaultsGive(was: unknown, became: unknown, schema: JsonSchema): boolean {
  const holder = cloneJson({ value: became });
  applyDefaults(holder, { properties: { value: schema } });
  return jsonEqual(holder.value, was);
}

function replace(site: Site, was: unknown, attempt: Attempt): unknown {
  const { now, schema } = site;
  const isReworded = was === undefined || (now !== undefined && typeof was !== "object");
  const isDefault = (schema.default !== undefined || now !== undefined) && defaultsGive(was, now, schema);
  return attempt.propose({ ...placeOf(site), kind: isReworded || isDefault ? "form" : "data" }) ? was : now;
}

/** The converter gave no such object: the written version cannot show it, or a client has removed all that it did show. */
function restoreAbsent(site: Site, attempt: Attempt): unknown {
  const { losses, depth, schema } = site;
  if (losses.every(({ within }) => within < depth)) {
    const was = assemble(losses, depth);
    return was === undefined ? undefined : replace(site, was, attempt);
  }
  if (!site.isInnerField) return undefined;
  // What is hidden in it comes back as one change, so its parts have an attempt of their own.
  const rest = restoreFields(site, {}, new Attempt(new Set()));
  const canStand = Object.keys(rest).length > 0 && (schema.required ?? []).every((key) => own(rest, key) !== undefined);
  // If the written version shows the object itself, the client has deleted it, and this change gives way.
  return canStand && attempt.propose({ ...placeOf(site), kind: "form" }) ? rest : undefined;
}

function restoreFields(site: Site, now: JsonObject, attempt: Attempt): JsonObject {
  const { schema, path, depth, origin } = site;
  const result = { ...now };
  for (const [key, losses] of byField(site.losses, depth)) {
    const isInnerField = path.length > 0 && own(schema.properties, key) !== undefined;
    const field = { schema: fieldOf(schema, key) ?? {}, path: [...path, key], depth: depth + 1, isInnerField };
    const value = restoreSite({ ...field, now: own(now, key), losses, origin }, attempt);
    if (value === undefined) delete result[key];
    else setKey(result, key, value);
  }
  return result;
}

function itemSite({ schema, path, origin }: Site, index: number): Omit<Site, "now" | "losses" | "depth"> {
  return { schema: schema.items ?? {}, path: [...path, index], origin, isInnerField: false };
}

function restoreMapList(site: Site, now: readonly unknown[], attempt: Attempt): unknown[] {
  const { depth, path, origin } = site;
  const names = site.schema["x-kubernetes-list-map-keys"] ?? [];
  const order = site.losses.find((loss) => loss.path.length === depth)?.order ?? [];
  const ranks = new Map(order.map((identity, rank) => [identity, rank]));
  const identities = now.map((item) => identityIn(item, names));
  const indexes = new Map(identities.map((identity, index) => [identity, index] as const).reverse());
  const named = uniquelyBy(now, nameOf);
  const groups = byItem(site.losses, depth).map((it) => ({ ...it, identity: identityIn(it.step.keys, names) }));
  const known = new Set([...order, ...groups.map(({ identity }) => identity)]);

  const shown = now.map((value, index): Item => ({ value, rank: ranks.get(identities[index] ?? "") }));
  const hidden = [];
  for (const { step, losses, identity } of groups) {
    const rank = ranks.get(identity);
    if (losses.every(({ within }) => within <= depth)) {
      const change = { path, saved: origin ?? losses, kind: "data", rank: rank ?? step.index } as const;
      if (indexes.has(identity)) attempt.lose(change);
      else if (attempt.propose(change)) {
        hidden.push({ value: assembleItem(step, losses, depth + 1), rank: change.rank });
      }
      continue;
    }
    const namesake = step.name === undefined ? undefined : named.get(step.name);
    const index = indexes.get(identity) ?? (known.has(identities[namesake ?? -1] ?? identity) ? undefined : namesake);
    if (index === undefined) continue;
    const value = restoreSite({ ...itemSite(site, index), now: now[index], losses, depth: depth + 1 }, attempt);
    shown[index] = { value, rank };
  }
  return arrange(shown, hidden, placeOf(site), attempt);
}

/** A list that was saved whole, in its three states. */
interface Lists {
  readonly was: readonly unknown[];
  readonly became: readonly unknown[];
  readonly now: readonly unknown[];
}

/** Whether an item that has no match may still be there, and would lose what was saved of it. */
function losesItem(schema: JsonSchema, { was, became, now }: Lists, originals: Matches, matches: Matches): boolean {
  const [gone, added] = unmatched(became, now, matches);
  const originalOf = (index: number): unknown => was[originals.get(index) ?? -1] ?? became[index];
  const mayBeEdited = added.length > 0 && !schema["x-kubernetes-list-map-keys"];
  if (mayBeEdited && gone.some((index) => !defaultsGive(originalOf(index), became[index], schema.items ?? {}))) {
    return true;
  }
  // Of items that look alike, nothing says which one the client has deleted.
  const remaining = new Set(now.map((item) => digest(item)));
  const alike = groupBy(became.keys(), (index) => digest(became[index]));
  const thinned = new Set(gone.map((index) => digest(became[index])).filter((content) => remaining.has(content)));
  return [...thinned].some((content) => new Set(alike.get(content)?.map((it) => digest(originalOf(it)))).size > 1);
}

function restoreWholeList(site: Site, lists: Lists, attempt: Attempt): unknown[] {
  const { was, became, now } = lists;
  const names = site.schema["x-kubernetes-list-map-keys"];
  const keysOf = names && ((item: unknown): string => identityIn(item, names));
  const originals = matchRoundTrip(was, became, keysOf);
  const matches = matchItems(became, now, keysOf);
  const place = placeOf(site);
  if (losesItem(site.schema, lists, originals, matches)) attempt.lose(place);

  const shown = now.map((item, index): Item => {
    const match = matches.get(index);
    const rank = match === undefined ? undefined : originals.get(match);
    if (match === undefined || rank === undefined) return { value: item, rank };
    const losses = [{ path: [], within: -1, was: was[rank], became: became[match] }];
    const inner = { ...itemSite(site, index), origin: place.saved, now: item, losses, depth: 0 };
    return { value: restoreSite(inner, attempt), rank };
  });
  const taken = new Set(keysOf && shown.map(({ value }) => keysOf(value)));
  const hidden = unmatched(was, became, originals)[0].flatMap((rank) => {
    if (keysOf && taken.has(keysOf(was[rank]))) attempt.lose(place);
    else if (attempt.propose({ ...place, kind: "data", rank })) return [{ value: was[rank], rank }];
    return [];
  });
  return arrange(shown, hidden, place, attempt);
}

/** A list that the client has removed comes back only for its hidden items. */
function unlessEmpty(list: unknown[], now: unknown): unknown {
  return list.length === 0 ? now : list;
}

function restoreValue(site: Site, { was, became }: Loss, attempt: Attempt): unknown {
  const { now, schema } = site;
  if (jsonEqual(was, became)) return now;
  if (jsonEqual(now, became)) return replace(site, was, attempt);
  const losses = lossesOf(was, became, schema);
  if (!losses.some((loss) => loss.path.length === 0 && holdsValue(loss))) {
    return restoreSite({ ...site, losses, depth: 0, origin: placeOf(site).saved }, attempt);
  }
  const [before = [], current = []] = [became, now];
  if (!Array.isArray(was) || !Array.isArray(before) || !Array.isArray(current)) return now;
  return unlessEmpty(restoreWholeList(site, { was, became: before, now: current }, attempt), now);
}

function restoreSite(site: Site, attempt: Attempt): unknown {
  const { now, losses, depth, schema } = site;
  const here = losses.find((loss) => loss.path.length === depth && holdsValue(loss));
  if (here) return restoreValue(site, here, attempt);
  if (schema.type === "array") {
    const list = now ?? [];
    return Array.isArray(list) ? unlessEmpty(restoreMapList(site, list, attempt), now) : now;
  }
  if (now === undefined) return restoreAbsent(site, attempt);
  return isObject(now) ? restoreFields(site, now, attempt) : now;
}

/** Changes no argument. The result shares its parts with `body` and `losses`. */
export function restore(body: JsonObject, losses: readonly Loss[], schema: JsonSchema, attempt: Attempt): JsonObject {
  const root = { now: body, schema, path: [], losses, depth: 0, origin: undefined, isInnerField: false };
  return restoreFields(root, body, attempt);
}

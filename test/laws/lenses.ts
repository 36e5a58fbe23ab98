// The parts that law 5's random kinds are made of. Each is one way for a new version to differ from an old one.
//
// `old` and `hub` give the fields that it has in each version, and `up` and `down` convert them. `value` draws what a client
// of the hub writes. An edit changes the old version's fields in place, and says what the hub must then show.
import fc from "fast-check";

const text = { type: "string" };
const integer = { type: "integer" };
const object = (properties, rest) => ({ type: "object", properties, ...rest });
const listOf = (properties, keys) => ({
  type: "array",
  items: object(properties, keys && { required: keys }),
  ...(keys && { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys }),
});

const word = fc.constantFrom("a", "b", "c", "10", "9", "Z", "é");
const small = fc.integer({ min: 1, max: 4 });
const record = (fields, requiredKeys = []) => fc.record(fields, { requiredKeys, noNullPrototype: true });
const items = (item, selector) =>
  selector ? fc.uniqueArray(item, { selector, maxLength: 5 }) : fc.array(item, { maxLength: 5 });
const same = { up: (it) => it, down: (it) => it };

/** Edits of `list`, of which the old version shows the items that `isShown`. `add` makes an item that is like no other. */
function listEdits({ isShown = () => true, add, mayRefuse = [] }) {
  const at = (hub, index) => hub.list.indexOf(hub.list.filter(isShown)[index]);
  const ofItem = (change) => (old, hub, pick) => {
    if (!old.list?.length) return;
    const index = pick % old.list.length;
    change(old.list, index);
    change(hub.list, at(hub, index));
  };
  const edits = {
    append(old, hub, pick, serial) {
      (old.list ??= []).push(add(serial));
      (hub.list ??= []).push(add(serial));
    },
    prepend(old, hub, pick, serial) {
      const index = hub.list?.findIndex(isShown) ?? -1;
      (old.list ??= []).unshift(add(serial));
      (hub.list ??= []).splice(index < 0 ? hub.list.length : index, 0, add(serial));
    },
    remove: ofItem((list, index) => list.splice(index, 1)),
    change: (old, hub, pick, serial) =>
      ofItem((list, index) => Object.assign(list[index], { port: 100 + serial }))(old, hub, pick),
    reverse(old, hub) {
      old.list?.reverse();
      hub.list?.reverse();
    },
  };
  return { edits, mayRefuse };
}

const named = (serial) => ({ name: `new-${serial}`, port: 50 + serial });
const byName = ({ name }) => name;
const port = record({ name: word, port: small, auth: word, udp: fc.boolean() }, ["name"]);
const withoutUdp = ({ list }) => ({ list: list?.filter(({ udp }) => !udp) });
const MI_PER = { Mi: 1, Gi: 1024 };

export const LENSES = {
  added: {
    old: { shared: integer },
    hub: { shared: integer, policy: { ...text, default: "b" }, backup: object({ schedule: text, keep: integer }) },
    ...same,
    value: record({ shared: small, policy: word, backup: record({ schedule: word, keep: small }) }),
    edits: {
      set(old, hub, pick) {
        old.shared = pick;
        hub.shared = pick;
      },
    },
  },
  removed: {
    old: { legacy: text, shared: integer },
    hub: { shared: integer },
    ...same,
    value: record({ shared: small }),
    edits: {
      set: (old, hub, pick) => Object.assign(old, { legacy: `${pick}` }),
      unset: (old) => delete old.legacy,
    },
  },
  rename: {
    old: { size: { ...integer, default: 1 } },
    hub: { replicas: { ...integer, default: 1 } },
    up: ({ size }) => ({ replicas: size }),
    down: ({ replicas }) => ({ size: replicas }),
    value: record({ replicas: small }),
    edits: {
      set(old, hub, pick) {
        old.size = pick;
        hub.replicas = pick;
      },
    },
  },
  move: {
    old: { host: text },
    hub: { network: object({ host: text, timeout: integer }) },
    up: ({ host }) => ({ network: host === undefined ? undefined : { host } }),
    down: ({ network }) => ({ host: network?.host }),
    value: record({ network: record({ host: word, timeout: small }) }),
    edits: {
      set(old, hub, pick) {
        old.host = `${pick}`;
        hub.network = { ...hub.network, host: old.host };
      },
      unset: (old, hub) => delete old.host && delete hub.network?.host,
    },
    meaning: ({ network }) => ({ ...network }),
  },
  split: {
    old: { image: text },
    hub: { repository: text, tag: text, pull: text },
    up: ({ image }) => ({ repository: image?.split(":")[0], tag: image?.split(":")[1] }),
    down: ({ repository, tag }) => ({ image: repository && [repository, tag].filter(Boolean).join(":") }),
    value: record({ repository: word, tag: word, pull: word }, ["repository"]),
    edits: {
      set(old, hub, pick) {
        [hub.repository, hub.tag] = ["r", pick % 2 ? `${pick}` : undefined];
        old.image = pick % 2 ? `r:${pick}` : "r";
      },
    },
  },
  units: {
    old: { mib: integer },
    hub: { amount: integer, unit: text },
    up: ({ mib }) => mib && (mib % 1024 ? { amount: mib, unit: "Mi" } : { amount: mib / 1024, unit: "Gi" }),
    down: ({ amount, unit }) => ({ mib: amount && amount * (MI_PER[unit] ?? 1) }),
    value: record({ amount: fc.constantFrom(1, 2, 1024, 2048), unit: fc.constantFrom("Mi", "Gi") }, ["amount", "unit"]),
    edits: {
      set(old, hub, pick) {
        old.mib = [1, 2, 1024, 2048, 1024 * 1024][pick % 5];
        Object.assign(hub, { amount: old.mib, unit: "Mi" });
      },
    },
    meaning: ({ amount, unit }) => amount * MI_PER[unit],
  },
  "map to list": {
    old: { env: { type: "object", additionalProperties: integer } },
    hub: { list: listOf({ name: text, port: integer, auth: text }) },
    up: ({ env }) => ({ list: env && Object.entries(env).map(([name, port]) => ({ name, port })) }),
    down: ({ list }) => ({ env: list && Object.fromEntries(list.map(({ name, port }) => [name, port])) }),
    value: record({ list: items(record({ name: word, port: small, auth: word }, ["name", "port"]), byName) }),
    edits: {
      add(old, hub, pick, serial) {
        (old.env ??= {})[named(serial).name] = named(serial).port;
        (hub.list ??= []).push(named(serial));
      },
      change(old, hub, pick) {
        const item = hub.list?.[pick % hub.list.length];
        if (item) [old.env[item.name], item.port] = [pick, pick];
      },
      remove(old, hub, pick) {
        if (hub.list?.length) delete old.env[hub.list.splice(pick % hub.list.length, 1)[0].name];
      },
    },
    // A map does not say where a new item goes.
    meaning: ({ list = [] }) => [list.filter((it) => !it.name.startsWith("new")), unordered(list)],
    mayRefuseWhenStale: true,
  },
  "keyed filter": {
    old: { list: listOf({ name: text, port: integer }, ["name"]) },
    hub: { list: listOf({ name: text, port: integer, auth: text, udp: { type: "boolean" } }, ["name"]) },
    up: (it) => it,
    down: withoutUdp,
    value: record({ list: items(port, byName) }),
    ...listEdits({ isShown: ({ udp }) => !udp, add: named }),
    meaning: ({ list = [] }) => [list.filter(({ udp }) => !udp), unordered(list)],
  },
  "named filter": {
    old: { list: listOf({ name: text, port: integer }) },
    hub: { list: listOf({ name: text, port: integer, auth: text, udp: { type: "boolean" } }) },
    up: (it) => it,
    down: withoutUdp,
    value: record({ list: items(port, byName) }),
    ...listEdits({ isShown: ({ udp }) => !udp, add: named }),
    meaning: ({ list = [] }) => [list.filter(({ udp }) => !udp), unordered(list)],
    mayRefuseWhenStale: true,
  },
  "added key": {
    old: { list: listOf({ name: text, port: integer }, ["name"]) },
    hub: { list: listOf({ name: text, port: integer, zone: { ...text, default: "a" } }, ["name", "zone"]) },
    ...same,
    value: record({ list: items(record({ name: word, port: small, zone: word }, ["name", "zone"]), byName) }),
    ...listEdits({ add: named }),
    meaning: ({ list }) => list?.map((it) => ({ zone: "a", ...it })),
  },
  "nameless items": {
    old: { list: listOf({ port: integer }) },
    hub: { list: listOf({ port: integer, auth: text }) },
    ...same,
    value: record({ list: items(record({ port: small, auth: word }, ["port"])) }),
    ...listEdits({ add: (serial) => ({ port: 50 + serial }), mayRefuse: ["change", "remove"] }),
    // Items that look alike in the old version cannot be told apart when it moves them.
    meaning: ({ list = [] }) => [list.map((it) => it.port), unordered(list)],
    mayRefuseWhenStale: true,
  },
};

function unordered(list) {
  return list.map((it) => JSON.stringify(it, Object.keys(it).sort())).sort();
}

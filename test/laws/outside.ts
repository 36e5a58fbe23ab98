// An outside system in memory, for the laws. Each external finds it in `deps.system`.
import { defineExternal } from "kubewright";

export class System {
  /** By key. */
  things = new Map();
  /** Each create, update and delete, such as `create store a`. */
  changes = [];

  copy() {
    return Object.assign(new System(), { things: structuredClone(this.things) });
  }
}

function external(name, options) {
  const change = (verb, { key, deps: { system } }, thing) => {
    system.changes.push(`${verb} ${name} ${key}`);
    if (thing) system.things.set(key, { ...system.things.get(key), ...thing });
    else system.things.delete(key);
  };
  return defineExternal({
    name,
    key: (want) => want.name,
    find({ key, deps }) {
      const thing = deps.system.things.get(key);
      return thing && { state: { size: thing.size }, mark: thing.mark };
    },
    create: ({ size }, call) =>
      change("create", call, { size, ...(options.foundBy === "mark" && { mark: call.mark }) }),
    update: ({ size }, call) => change("update", call, { size }),
    delete: (call) => change("delete", call),
    appearsWithinMs: 200,
    ...options,
  });
}

export const Store = external("store", { foundBy: "key" });
export const Entry = external("entry", { foundBy: "mark", disposable: true });

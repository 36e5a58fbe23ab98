import { ConfigMap } from "kubewright/kinds";
import { expect, test } from "vitest";
import { OwnWrites } from "../../runtime/cache/own-writes.js";
import { ObjectStore } from "../../runtime/informer/store.js";
import { refTo, stored } from "../support/objects.js";

const map = (version, metadata) => stored(ConfigMap, "a", version, { metadata });
const a = refTo("a");

/** A watch that has delivered `objects`, and has come to version 10. */
function watching(...objects) {
  const watch = { resourceVersion: "10", store: new ObjectStore({}, () => undefined) };
  watch.store.replace(objects, true);
  const writes = new OwnWrites(watch);
  const deliver = (change, object) => {
    watch.resourceVersion = object.metadata.resourceVersion;
    watch.store[change](object);
    writes.observed(object.metadata);
  };
  const relist = (version, ...items) => {
    watch.resourceVersion = `${version}`;
    watch.store.replace(items, false);
  };
  return { writes, deliver, relist, all: () => writes.viewAll(watch.store.list()) };
}

test("our write is read until the watch has come as far, and then the watch counts", () => {
  const { writes, deliver } = watching(map(5));
  writes.noteStored(map(20));
  expect(writes.view(a)).toEqual(map(20));
  deliver("put", map(15));
  expect(writes.view(a)).toEqual(map(20));
  deliver("put", map(25));
  expect(writes.view(a)).toEqual(map(25));
});

test("an answer that comes after a later one, or after the watch, is ignored", () => {
  const { writes } = watching(map(5));
  writes.noteStored(map(9));
  expect(writes.view(a)).toEqual(map(5));
  writes.noteStored(map(30));
  writes.noteStored(map(20));
  expect(writes.view(a)).toEqual(map(30));
});

test("versions with no order are left to the watch", () => {
  const { writes } = watching(map(5));
  writes.noteStored(map("opaque"));
  expect(writes.view(a)).toEqual(map(5));
});

test("a list has what we made, and lacks what we deleted or moved out of the selector", () => {
  const [kept, moved, made] = [
    stored(ConfigMap, "kept", 6),
    stored(ConfigMap, "moved", 7),
    stored(ConfigMap, "new", 20),
  ];
  const { writes, all } = watching(map(5), kept, moved);
  writes.noteStored(made);
  writes.noteDeleted(a, "uid-a", undefined);
  writes.noteMovedOutOfSelector(refTo("moved"), "21");
  expect(all()).toEqual([kept, made]);
});

test("what we deleted stays hidden through its earlier events, and a new object of its name shows", () => {
  const { writes, deliver } = watching(map(5));
  writes.noteDeleted(a, "uid-a", undefined);
  deliver("put", map(11));
  expect(writes.view(a)).toBeUndefined();
  deliver("remove", map(12));
  deliver("put", map(13, { uid: "reborn" }));
  expect(writes.view(a)).toEqual(map(13, { uid: "reborn" }));
});

test("what we deleted before the watch had added it stays hidden when the watch does", () => {
  const { writes, deliver, all } = watching();
  writes.noteDeleted(a, "uid-a", undefined);
  deliver("put", map(11));
  expect(writes.view(a)).toBeUndefined();
  expect(all()).toEqual([]);
});

test("deleting an object that we had not seen also hides the older one of its name", () => {
  const { writes } = watching(map(5));
  writes.noteDeleted(a, "reborn", "20");
  expect(writes.view(a)).toBeUndefined();
});

test("an object that came and went within a gap is reported once, however often it is read first", () => {
  const { writes, relist } = watching();
  const survivor = stored(ConfigMap, "survivor", 21);
  writes.noteStored(map(20));
  writes.noteStored(survivor);
  relist(30, survivor);
  expect(writes.view(a)).toBeUndefined();
  expect(writes.catchUp()).toEqual([map(20)]);
  expect(writes.catchUp()).toEqual([]);
});

test("a list that began before our write keeps it", () => {
  const { writes, relist } = watching(map(5));
  writes.listBegan();
  writes.noteStored(map(20));
  relist(15, map(5));
  expect(writes.listStored()).toEqual([]);
  expect(writes.view(a)).toEqual(map(20));
});

test("a list that began after our writes counts, even if a restore has undone them", () => {
  const { writes, relist, all } = watching(map(5));
  const deleted = stored(ConfigMap, "deleted", 6);
  writes.noteStored(map(20));
  writes.noteDeleted(refTo("deleted"), "uid-deleted", undefined);
  writes.listBegan();
  relist(15, map(5), deleted);
  expect(writes.listStored()).toEqual([map(20)]);
  expect(all()).toEqual([map(5), deleted]);
});

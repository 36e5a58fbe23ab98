// Promise: only a thing that the record and `find` both show to be ours is deleted, and it stays in the record until
// `find` shows that it is gone.
import { Waiting } from "../define/early-exits.js";
import { describeThing, type Thing } from "../records/things.js";
import { isKept, specDigest } from "./options.js";
import { valueOf } from "./outside-calls.js";
import { DELETING, type Look, OutsideThing, type Parts } from "./outside-thing.js";

/** The resource no longer has the thing, which stays as it is. */
export async function spare({ controller, list }: Parts, thing: Thing): Promise<void> {
  controller.host.tap?.spared(thing);
  await list.remove(thing);
}

async function sendDelete({ run, calls }: Parts, thing: OutsideThing, state: unknown): Promise<Look> {
  const { recorded, external, progress } = thing;
  if (recorded.deleteChosenFor !== undefined && recorded.deleteChosenFor !== specDigest(run.object, recorded)) {
    const why = "The spec has changed since onDelete was last chosen, and may now ask to keep it.";
    thing.askPerson("OnDeleteUnknown", `${thing.name} is not deleted. ${why} Delete it by hand if it should go`);
  }
  if ((await thing.claim()) !== undefined) return { is: "anothers", found: { state } };
  valueOf(await calls.perform("delete", external, recorded, (call) => external.delete({ ...call, state })));
  progress.deleted(thing.nowMs);
  return thing.look();
}

/** Resolves once the resource no longer has the thing. Until then it throws. */
export async function deleteThing(parts: Parts, recorded: Thing): Promise<void> {
  const { controller, run } = parts;
  const external = controller.named(recorded.external);
  if (isKept(recorded, external)) return spare(parts, recorded);
  if (!external) {
    const message = `${describeThing(recorded)} cannot be deleted. Declare ${recorded.external} in externals again`;
    throw new Waiting("ExternalUndeclared", message);
  }
  const thing = new OutsideThing(parts, external, recorded);
  let look = await thing.look();
  if (look.is === "ours" && thing.progress.needsDelete(thing.nowMs)) {
    look = await sendDelete(parts, thing, look.found.state);
  }
  if (look.is === "ours") thing.wait(DELETING, `${thing.name} is being deleted`);
  if (look.is === "awaited") thing.waitToAppear();
  if (look.is === "unknown" && !thing.isToBeForgotten) thing.askAboutCreate();
  if ("found" in look && recorded.stage !== "wanted") {
    run.warn("NotOurs", `${thing.name} is not known to be the one that was made, so it was not deleted.`);
  }
  if ("found" in look || look.is === "unknown") controller.host.tap?.spared(thing.recorded);
  await thing.forget();
}

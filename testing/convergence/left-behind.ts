// Finds the children that no garbage collector will take, and whose resource has gone.
import { markedOwnerOf, ownerIdentityOf } from "../../runtime/controller/children/child-owner.js";
import type { Controller } from "../../runtime/controller/define/definition.js";
import { remoteOwner } from "../../runtime/controller/remote/run-remote.js";
import { sameKind } from "../../runtime/resource/kind.js";
import { CustomResourceDefinition, Namespace } from "../../runtime/resource/kinds.generated.js";
import { describe, type StoredObject } from "../../runtime/resource/metadata.js";

/** `sparing` holds the resources that were asked to go without their children. */
export function childrenLeftBehind(
  objects: readonly StoredObject[],
  sparing: Iterable<StoredObject>,
  controllers: readonly Controller[],
): string[] {
  const resources = [...objects, ...sparing];
  return controllers.flatMap(({ definition: { name, kind, owns: here, remote } }) => {
    const owners = resources.filter((it) => sameKind(it, kind)).map((it) => ownerIdentityOf(name, it));
    const marks = new Set(owners.flatMap((owner) => [owner.mark, remoteOwner(owner, owner.uid).mark]));
    const owns = [...here, ...(remote?.owns ?? [])];
    // These stay if anything else would go with them.
    const mayStay = [Namespace, CustomResourceDefinition].filter((it) => !owns.some((owned) => sameKind(owned, it)));
    return objects.flatMap((object) => {
      const mark = markedOwnerOf(object);
      if (!mark?.startsWith(`${name} `) || marks.has(mark) || object.metadata.deletionTimestamp) return [];
      if (mayStay.some((it) => sameKind(it, object))) return [];
      return `${describe(object, object.metadata)} is left behind by ${mark.slice(name.length + 1)}, which has gone`;
    });
  });
}

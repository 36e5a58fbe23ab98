// `remote`: `ctx.cluster`. Its code is in `../remote`.
import { TerminalError } from "../../core/errors.js";
import { Secret } from "../../resource/kinds.generated.js";
import type { Ability } from "./ability.js";
import { findDynamicKindsMistake } from "./inventory.js";

export const remote: Ability = {
  findMistake: (definition) => findDynamicKindsMistake(definition.remote?.dynamicKinds, ["groups"]),
  permissions: (definition) =>
    definition.remote
      ? [
          { kind: Secret, verbs: ["get", "list", "watch"] },
          { kind: Secret, verbs: ["get", "create", "update", "delete"], inOwnNamespace: true },
        ]
      : [],
  methods: (run) => ({
    cluster: (options) =>
      run.scope.writing(() => {
        if (run.object.metadata.deletionTimestamp) throw new TerminalError("finalize has no cluster.");
        if (!run.definition.remote || !run.inventory) throw new TerminalError("Add remote to the controller.");
        return run.inventory.cluster(options) as Promise<never>;
      }),
  }),
};

// `externals`: `ctx.ensure`. Their code is in `../externals`.
import { TerminalError } from "../../core/errors.js";
import { Secret } from "../../resource/kinds.generated.js";
import type { Ability } from "./ability.js";

export const externals: Ability = {
  findMistake({ externals: given }) {
    if (!Array.isArray(given) || !given.every((it) => "~start" in Object(it))) {
      return "externals takes what defineExternal returns";
    }
    const names = (given as readonly { name: string }[]).map(({ name }) => name);
    const repeated = names.find((name, index) => names.indexOf(name) !== index);
    return repeated && `two of its externals are called "${repeated}"`;
  },
  permissions: (definition) =>
    definition.externals.some(({ repeatable }) => repeatable)
      ? [{ kind: Secret, verbs: ["get", "create", "delete"], inOwnNamespace: true }]
      : [],
  methods: (run) => ({
    ensure: (external, want, options) =>
      run.scope.writing(() => {
        if (run.object.metadata.deletionTimestamp) throw new TerminalError("finalize has no ensure.");
        if (!run.externals) throw new TerminalError(`Declare ${external.name} in the controller's externals.`);
        return run.externals.ensure(external, want, options) as Promise<never>;
      }),
  }),
};

// `dynamicKinds`: `ctx.applyAll`. It also has the RBAC that any inventory needs. Their code is in `../inventory`.
import { TerminalError } from "../../core/errors.js";
import { isObject } from "../../core/json.js";
import { ControllerRevision, ServiceAccount } from "../../resource/kinds.generated.js";
import { hasInventory } from "../define/definition.js";
import type { DynamicKinds } from "../define/dynamic-kinds.js";
import { retiredInventories } from "../records/marker.js";
import type { Ability, Permission } from "./ability.js";

const READ = ["get", "list", "watch"];
const WRITE = ["create", "patch", "delete"];

export function findDynamicKindsMistake(given: unknown, keys: readonly string[]): string | undefined {
  if (given === undefined) return undefined;
  const { groups, only } = isObject(given) ? given : ({} as Record<string, unknown>);
  const isGroup = (group: unknown): boolean => typeof group === "string" && /^([a-z0-9][-a-z0-9.]*)?$/.test(group);
  if (groups !== "*" && !(Array.isArray(groups) && groups.length > 0 && groups.every(isGroup))) {
    return 'dynamicKinds needs groups: "*", or a list such as ["", "apps"]';
  }
  if (!["serviceAccount", "asOperator", undefined].includes(only as string)) {
    return 'dynamicKinds.only takes "serviceAccount" or "asOperator"';
  }
  const stray = Object.keys(given as object).find((key) => !keys.includes(key));
  return stray && `dynamicKinds has the key "${stray}". It takes { ${keys.join(", ")} }`;
}

function permissionsFor({ groups, only }: DynamicKinds): Permission[] {
  const verbs = only === "serviceAccount" ? READ : [...READ, ...WRITE];
  const kinds = [groups]
    .flat()
    .map((group) => ({ apiVersion: `${group}/*`, plural: "*", scope: "Namespaced" }) as const);
  return [
    ...kinds.map((kind) => ({ kind, verbs })),
    ...(only === "asOperator" ? [] : [{ kind: ServiceAccount, verbs: ["impersonate"] }]),
  ];
}

export const inventory: Ability = {
  findMistake: ({ dynamicKinds }) => findDynamicKindsMistake(dynamicKinds, ["groups", "only"]),
  permissions(definition) {
    const { kind, dynamicKinds } = definition;
    const marker = { kind: ControllerRevision, verbs: ["get", ...WRITE], inOwnNamespace: kind.scope === "Cluster" };
    if (!hasInventory(definition)) {
      return retiredInventories(definition).length > 0 ? [{ ...marker, verbs: ["patch"] }] : [];
    }
    const blocksDeletion = { kind, subresource: "finalizers", verbs: ["update"] };
    return [marker, ...(dynamicKinds ? [blocksDeletion, ...permissionsFor(dynamicKinds)] : [])];
  },
  methods: (run) => ({
    applyAll: (objects, options) =>
      run.scope.writing(() => {
        if (run.object.metadata.deletionTimestamp) throw new TerminalError("finalize has no applyAll.");
        if (!run.definition.dynamicKinds || !run.inventory) {
          throw new TerminalError("Add dynamicKinds to the controller.");
        }
        return run.inventory.applyAll(objects, options);
      }),
  }),
};

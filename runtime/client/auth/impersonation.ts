import type { Credentials } from "./credentials.js";
import type { User } from "./kubeconfig-files.js";

/** Node sends one byte for each character of a header, and the server reads UTF-8. */
function asBytes(text: string): string {
  return Buffer.from(text).toString("latin1");
}

/** The server undoes the percent-encoding of what a header's name cannot hold. */
function extraHeader(key: string): string {
  const escaped = encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29");
  return `impersonate-extra-${escaped}`.toLowerCase();
}

/** For `as`, `as-uid`, `as-groups` and `as-user-extra`. A list becomes one header for each value. */
export function impersonationHeaders(user: User): Credentials["headers"] {
  const { name, impersonateUser, impersonateUid, impersonateGroups = [], impersonateExtra = {} } = user;
  const lists: (readonly [string, readonly string[]])[] = [
    ["impersonate-uid", impersonateUid ? [impersonateUid] : []],
    ["impersonate-group", impersonateGroups],
    ...Object.entries(impersonateExtra).map(([key, values]) => [extraHeader(key), values] as const),
  ];
  const given = lists.filter(([, values]) => values.length > 0);
  if (!impersonateUser) {
    if (given.length === 0) return {};
    throw new Error(`The kubeconfig user "${name}" has as-uid, as-groups or as-user-extra, so it needs "as" too.`);
  }
  return {
    "impersonate-user": asBytes(impersonateUser),
    ...Object.fromEntries(given.map(([header, values]) => [header, values.map(asBytes)])),
  };
}

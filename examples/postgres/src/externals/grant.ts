import { defineExternal } from "kubewright";
import { escapeIdentifier } from "pg";
import { type Call, limit, query } from "../server.js";

const PRIVILEGES = ["CONNECT", "CREATE", "TEMPORARY"] as const;

interface Want {
  database: string;
  role: string;
  privileges: readonly (typeof PRIVILEGES)[number][];
}

const FIND = `
  SELECT DISTINCT privilege_type AS privilege
  FROM pg_database, aclexplode(datacl) JOIN pg_roles ON pg_roles.oid = grantee
  WHERE datname = $1 AND rolname = $2 ORDER BY 1`;

const namesIn = (key: string) => JSON.parse(key) as [database: string, role: string];
/** Keywords cannot be quoted, so only the known ones reach the SQL. */
const keywordsOf = (want: Want) => PRIVILEGES.filter((it) => want.privileges.includes(it)).join();

async function setPrivileges(call: Call, keywords: string): Promise<void> {
  const [database, role] = namesIn(call.key).map(escapeIdentifier);
  const grant = keywords && `GRANT ${keywords} ON DATABASE ${database} TO ${role}`;
  await query(call, `REVOKE ALL ON DATABASE ${database} FROM ${role}; ${grant}`);
}

/** What one role may do in one database. */
export const PgGrant = defineExternal({
  name: "grant",
  // A grant takes no comment. It joins a role and a database that are both ours, so it is ours whoever made it.
  foundBy: "key",
  adopt: true,
  onDelete: "delete",
  disposable: true,
  limit,
  key: (want: Want) => JSON.stringify([want.database, want.role]),

  async find(call: Call) {
    const rows = await query<{ privilege: string }>(call, FIND, { values: namesIn(call.key) });
    return rows.length > 0 ? { state: rows.map((it) => it.privilege).join() } : undefined;
  },
  isCurrent: (want, keywords) => keywords === keywordsOf(want),

  create: (want, call) => setPrivileges(call, keywordsOf(want)),
  update: (want, call) => setPrivileges(call, keywordsOf(want)),
  delete: (call) => setPrivileges(call, ""),
});

import { defineExternal } from "kubewright";
import { escapeIdentifier, escapeLiteral } from "pg";
import { matches, verifierOf } from "../scram.js";
import { type Call, limit, query } from "../server.js";

interface Want {
  name: string;
  password: string;
}

const FIND = `
  SELECT rolcanlogin AS "canLogIn", rolpassword AS verifier, shobj_description(oid, 'pg_authid') AS mark
  FROM pg_authid WHERE rolname = $1`;
const DATABASES_THAT_USE_IT = `
  SELECT DISTINCT datname FROM pg_shdepend
  JOIN pg_database ON pg_database.oid = dbid JOIN pg_roles ON pg_roles.oid = refobjid
  WHERE refclassid = 'pg_authid'::regclass AND rolname = $1`;

const login = ({ name, password }: Want) =>
  `${escapeIdentifier(name)} LOGIN PASSWORD ${escapeLiteral(verifierOf(password))}`;

/** It is disposable: its password is in the Secret, and PostgreSQL drops no role that still owns data. */
export const PgRole = defineExternal({
  name: "role",
  foundBy: "mark",
  disposable: true,
  limit,
  key: (want: Want) => want.name,

  async find(call: Call) {
    type Row = { canLogIn: boolean; verifier: string | null; mark: string | null };
    const [state] = await query<Row>(call, FIND, { values: [call.key] });
    return state && { state, mark: state.mark ?? undefined };
  },
  isCurrent: (want, state) => state.canLogIn && matches(want.password, state.verifier),

  async create(want, call) {
    const mark = `COMMENT ON ROLE ${escapeIdentifier(call.key)} IS ${escapeLiteral(call.mark)}`;
    await query(call, `CREATE ROLE ${login(want)}; ${mark}`);
  },
  update: (want, call) => query(call, `ALTER ROLE ${login(want)}`),

  // Its tables stay in their database. Their new owner is no superuser, so its functions gain no rights by that.
  async delete(call) {
    const role = escapeIdentifier(call.key);
    for (const { datname } of await query<{ datname: string }>(call, DATABASES_THAT_USE_IT, { values: [call.key] })) {
      await query(call, `REASSIGN OWNED BY ${role} TO pg_database_owner; DROP OWNED BY ${role}`, { database: datname });
    }
    await query(call, `DROP ROLE IF EXISTS ${role}`);
  },
});

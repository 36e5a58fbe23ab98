import { defineExternal } from "kubewright";
import { escapeIdentifier, escapeLiteral } from "pg";
import { type Call, limit, query } from "../server.js";

interface Want {
  name: string;
  connectionLimit: number;
}

/** CREATE DATABASE shares no transaction with a COMMENT. So the mark is in its name, until `update` renames it. */
const firstName = ({ mark }: Call) => `kubewright-${mark}`;

const FIND = `
  SELECT datname AS name, datconnlimit AS "connectionLimit", shobj_description(oid, 'pg_database') AS comment
  FROM pg_database WHERE datname IN ($1, $2) ORDER BY datname = $1 DESC`;

/** It is precious, since it holds the data. */
export const PgDatabase = defineExternal({
  name: "database",
  foundBy: "mark",
  limit,
  key: (want: Want) => want.name,

  async find(call: Call) {
    const [state] = await query<Want & { comment: string | null }>(call, FIND, { values: [firstName(call), call.key] });
    return state && { state, mark: state.name === firstName(call) ? call.mark : (state.comment ?? undefined) };
  },

  async create(_, call) {
    await query(call, `CREATE DATABASE ${escapeIdentifier(firstName(call))} CONNECTION LIMIT 0`);
  },
  update(want, call) {
    const [from, name] = [call.state.name, want.name].map(escapeIdentifier);
    const finish = `ALTER DATABASE ${from} RENAME TO ${name};
      COMMENT ON DATABASE ${name} IS ${escapeLiteral(call.mark)};
      REVOKE ALL ON DATABASE ${name} FROM PUBLIC;`;
    return query(
      call,
      `${from === name ? "" : finish} ALTER DATABASE ${name} CONNECTION LIMIT ${want.connectionLimit}`,
    );
  },
  delete: (call) => query(call, `DROP DATABASE IF EXISTS ${escapeIdentifier(call.state.name)} WITH (FORCE)`),
});

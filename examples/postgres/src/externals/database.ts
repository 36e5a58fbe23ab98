import { defineExternal } from "kubewright";
import { escapeIdentifier } from "pg";
import { type Call, limit, query } from "../server.js";

interface Want {
  name: string;
  connectionLimit: number;
}

const FIND = `
  SELECT oid::text AS id, datconnlimit AS "connectionLimit",
    has_database_privilege('public', oid, 'CONNECT, CREATE, TEMPORARY') AS "isPublic"
  FROM pg_database WHERE datname = $1`;

/** It is precious, since it holds the data. */
export const PgDatabase = defineExternal({
  name: "database",
  // CREATE DATABASE cannot share a transaction with a COMMENT, so it can carry no mark. Its oid shows a replacement.
  foundBy: "key",
  limit,
  key: (want: Want) => want.name,

  async find(call: Call) {
    type Row = { id: string; connectionLimit: number; isPublic: boolean };
    const [state] = await query<Row>(call, FIND, { values: [call.key] });
    return state && { state, id: state.id };
  },
  isCurrent: (want, state) => want.connectionLimit === state.connectionLimit && !state.isPublic,

  // Every role may connect to a new database, so it takes no connections until `update` has revoked that.
  create: async (_, call) =>
    void (await query(call, `CREATE DATABASE ${escapeIdentifier(call.key)} CONNECTION LIMIT 0`)),
  update({ connectionLimit }, call) {
    const name = escapeIdentifier(call.key);
    return query(
      call,
      `REVOKE ALL ON DATABASE ${name} FROM PUBLIC; ALTER DATABASE ${name} CONNECTION LIMIT ${connectionLimit}`,
    );
  },
  delete: (call) => query(call, `DROP DATABASE IF EXISTS ${escapeIdentifier(call.key)} WITH (FORCE)`),
});

import type { ExternalCall } from "kubewright";
import { Client, type QueryResultRow } from "pg";

export interface Server {
  readonly host: string;
  readonly port: number;
}
export type Call = ExternalCall<{ server: Server }>;

/** All externals share it, so the operator holds at most this many connections. */
export const limit = { concurrency: 5 };

/** `pg` reads PGUSER, PGPASSWORD and PGSSLMODE itself. There is no default host, so no server is changed by accident. */
export function serverFromEnvironment(): Server {
  const { PGHOST, PGPORT } = process.env;
  if (!PGHOST) throw new Error("Set PGHOST to the PostgreSQL server that this operator manages.");
  return { host: PGHOST, port: Number(PGPORT || 5432) };
}

/** Runs on a connection of its own. Several statements in one `text` are one transaction, and can take no `values`. */
export async function query<Row extends QueryResultRow>(
  { deps, signal }: Call,
  text: string,
  { values = [], database = "postgres" }: { values?: string[]; database?: string } = {},
): Promise<Row[]> {
  signal.throwIfAborted();
  const client = new Client({ ...deps.server, database, connectionTimeoutMillis: 10_000, statement_timeout: 60_000 });
  // A lost connection also fails the query, which reports it.
  client.on("error", () => undefined);
  const close = () => client.end();
  signal.addEventListener("abort", close);
  try {
    await client.connect();
    return (await client.query<Row>(text, values)).rows;
  } finally {
    signal.removeEventListener("abort", close);
    await close();
  }
}

// A real PostgreSQL on loopback, for the tests of one file.
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { Client, type ClientConfig, escapeIdentifier } from "pg";
import { afterAll, beforeAll, beforeEach, vi } from "vitest";

const HOST = "127.0.0.1";
const DEBIAN = "/usr/lib/postgresql";
/** PostgreSQL refuses to run as root, so root runs it as `nobody`. */
const ACCOUNT = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : undefined;

function program(name: string): string {
  const debian = fs.existsSync(DEBIAN) ? fs.readdirSync(DEBIAN).map((version) => join(DEBIAN, version, "bin")) : [];
  const folders = [...debian.reverse(), ...(process.env.PATH ?? "").split(delimiter)];
  const folder = folders.find((it) => fs.existsSync(join(it, "initdb")));
  if (!folder) throw new Error("These tests need PostgreSQL 14 or later. Install it, and put initdb on PATH.");
  return join(folder, name);
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, HOST);
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

export async function queryAs(config: ClientConfig | string, text: string): Promise<Record<string, unknown>[]> {
  const client = new Client(config).on("error", () => undefined);
  try {
    await client.connect();
    return (await client.query(text)).rows;
  } finally {
    await client.end();
  }
}

class TestServer {
  readonly password = randomBytes(16).toString("hex");
  /** It has every statement that changed something. */
  log = "";
  #folder = "";
  #port = 0;
  #process: ChildProcess | undefined;

  async create(): Promise<void> {
    this.#folder = fs.mkdtempSync(join(tmpdir(), "postgres-"));
    fs.writeFileSync(join(this.#folder, "password"), this.password);
    for (const name of ["", "password"]) if (ACCOUNT) fs.chownSync(join(this.#folder, name), ACCOUNT.uid, ACCOUNT.gid);
    const flags = ["-U", "admin", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync"];
    execFileSync(program("initdb"), [...flags, "data"], { ...ACCOUNT, cwd: this.#folder });
    this.#port = await freePort();
    const variables = { PGHOST: HOST, PGPORT: `${this.#port}`, PGUSER: "admin", PGPASSWORD: this.password };
    for (const [name, value] of Object.entries({ ...variables, PGSSLMODE: "disable" })) vi.stubEnv(name, value);
    await this.start();
  }

  async start(): Promise<void> {
    if (this.#process) return;
    const flags = ["-D", "data", "-h", HOST, "-p", `${this.#port}`, "-k", "", "--fsync=off", "--log_statement=ddl"];
    const server = spawn(program("postgres"), flags, { ...ACCOUNT, cwd: this.#folder });
    this.#process = server;
    const from = this.log.length;
    await new Promise<void>((resolve, reject) => {
      server.stderr.on("data", (text) => {
        this.log += text;
        if (this.log.includes("ready to accept connections", from)) resolve();
      });
      server.on("error", reject).on("close", () => {
        this.#process = undefined;
        reject(new Error(`PostgreSQL has ended:\n${this.log.slice(from)}`));
      });
    });
  }

  async stop(): Promise<void> {
    if (this.#process?.kill("SIGINT")) await once(this.#process, "close");
  }

  async remove(): Promise<void> {
    await this.stop();
    vi.unstubAllEnvs();
    if (this.#folder) fs.rmSync(this.#folder, { recursive: true, force: true });
  }

  /** Runs as the superuser. */
  query(text: string, database = "postgres") {
    return queryAs({ host: HOST, port: this.#port, user: "admin", password: this.password, database }, text);
  }

  /** The names of what a new server lacks. */
  async contents(): Promise<{ databases: string[]; roles: string[] }> {
    const [row] = await this.query(`SELECT
      ARRAY(SELECT datname::text FROM pg_database WHERE oid >= 16384 ORDER BY 1) AS databases,
      ARRAY(SELECT rolname::text FROM pg_roles WHERE oid >= 16384 ORDER BY 1) AS roles`);
    return row as { databases: string[]; roles: string[] };
  }

  async reset(): Promise<void> {
    await this.start();
    const { databases, roles } = await this.contents();
    for (const name of databases) await this.query(`DROP DATABASE ${escapeIdentifier(name)} WITH (FORCE)`);
    for (const name of roles) await this.query(`DROP ROLE ${escapeIdentifier(name)}`);
  }
}

/** The server is empty at the start of each test, and the PG variables lead the controllers to it. */
export function usePostgres(): TestServer {
  const server = new TestServer();
  beforeAll(() => server.create(), 120_000);
  beforeEach(() => server.reset());
  afterAll(() => server.remove());
  return server;
}

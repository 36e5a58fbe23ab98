import { checkConvergence } from "kubewright/testing";
import { expect, test } from "vitest";
import { Database, User } from "../generated/postgres.kubewright.dev/v1/index.js";
import { usePostgres } from "../testing/postgres.js";
import databases from "./database.js";
import users from "./user.js";

const postgres = usePostgres();

/** All faults would take many minutes. These strike where only a mark shows what is ours. */
const FAULTS = process.env.KUBEWRIGHT_FAULT?.split(",") ?? [
  "crash-after@create/create:outside/database#1",
  "lost-reply@create/update:outside/database#1",
  "lost-reply@create/create:outside/role#1",
  "crash-after@delete/delete:outside/role#1",
];

test.each(FAULTS)("converges despite %s", async (replay) => {
  const { injected } = await checkConvergence({
    controllers: [databases, users],
    replay,
    timeoutMs: 60_000,
    scenario: {
      async create({ client }) {
        await client.create(Database, { metadata: { name: "orders" }, spec: { name: "orders" } });
        await client.create(User, { metadata: { name: "shop" }, spec: { name: "shop", database: "orders" } });
      },
      async delete(sandbox) {
        await sandbox.deleteAll(User);
        await sandbox.deleteAll(Database);
      },
    },
    reset: () => postgres.reset(),
    async invariant(_, step) {
      const made = { databases: ["orders"], roles: ["shop"] };
      expect(await postgres.contents()).toEqual(step === "create" ? made : { databases: [], roles: [] });
    },
  });
  expect(injected).toEqual([replay]);
});

import { defineController } from "kubewright";
import { PgDatabase } from "../externals/database.js";
import { Database, User } from "../generated/postgres.kubewright.dev/v1/index.js";
import { serverFromEnvironment } from "../server.js";

export default defineController(Database, {
  reads: [User],
  externals: [PgDatabase],
  readyCondition: "Ready",
  setup: () => ({ server: serverFromEnvironment() }),

  async reconcile({ spec }, ctx) {
    await ctx.ensure(PgDatabase, spec);
  },

  async finalize({ metadata }, ctx) {
    const users = await ctx.list(User, { filter: ({ spec }) => spec.database === metadata.name });
    const names = users.map((user) => user.metadata.name).sort();
    if (names.length > 0) ctx.notReady("InUse", `Delete its Users first: ${names.join(", ")}`);
  },
});

import { randomBytes } from "node:crypto";
import { defineController } from "kubewright";
import { Secret } from "kubewright/kinds";
import { credentials } from "../credentials.js";
import { PgGrant } from "../externals/grant.js";
import { PgRole } from "../externals/role.js";
import { Database, User } from "../generated/postgres.kubewright.dev/v1/index.js";
import { serverFromEnvironment } from "../server.js";

export default defineController(User, {
  owns: [Secret],
  reads: [Database],
  externals: [PgRole, PgGrant],
  readyCondition: "Ready",
  setup: () => ({ server: serverFromEnvironment() }),

  async reconcile({ metadata, spec }, ctx) {
    const database = (await ctx.require(Database, spec.database, { ready: true })).spec.name;
    const password = await ctx.generateSecret(metadata.name, "password", () => randomBytes(24).toString("hex"));

    await ctx.ensure(PgRole, { name: spec.name, password });
    await ctx.ensure(PgGrant, { database, role: spec.name, privileges: spec.privileges });
    await ctx.apply(Secret, { stringData: credentials(ctx.deps.server, { username: spec.name, password, database }) });
  },
});

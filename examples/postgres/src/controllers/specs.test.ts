import { checkSpecs } from "kubewright/testing";
import { test } from "vitest";
import { Database, User } from "../generated/postgres.kubewright.dev/v1/index.js";
import { usePostgres } from "../testing/postgres.js";
import databases from "./database.js";
import users from "./user.js";

const postgres = usePostgres();

test("ends the same by any way", () =>
  checkSpecs({
    controllers: [users, databases],
    sample: [
      new User({ metadata: { name: "shop" }, spec: { name: "shop", database: "orders", privileges: ["CONNECT"] } }),
      new Database({ metadata: { name: "orders" }, spec: { name: "orders" } }),
    ],
    reset: () => postgres.reset(),
    observe: () => postgres.contents(),
    cases: 2,
  }));

import { checkRoundTrips } from "kubewright/testing";
import { test } from "vitest";
import conversion from "./database-conversion.js";

test("any Database goes to the other version and back", () => checkRoundTrips(conversion));

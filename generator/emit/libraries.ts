import { createRequire } from "node:module";
import type * as SchemaToTypes from "json-schema-to-typescript";
import type * as Morph from "ts-morph";

// Importing CommonJS makes Node scan all of its text for exports first. For ts-morph's 9 MB that doubles the cost.
const require = createRequire(import.meta.url);

export const { compile } = require("json-schema-to-typescript") as typeof SchemaToTypes;
export const { printStructure, StructureKind } = require("ts-morph") as typeof Morph;

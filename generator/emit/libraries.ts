import { createRequire } from "node:module";
import type * as SchemaToTypes from "json-schema-to-typescript";
import type * as TypePrinter from "json-schema-to-typescript/dist/src/generator.js";
import type * as Morph from "ts-morph";

// Importing CommonJS makes Node scan all of its text for exports first. For ts-morph's 9 MB that doubles the cost.
const require = createRequire(import.meta.url);

export const { DEFAULT_OPTIONS } = require("json-schema-to-typescript") as typeof SchemaToTypes;
// Its last stage alone, as our types are already normalised. That is no public entry point, so the version is pinned.
export const { generateType } = require("json-schema-to-typescript/dist/src/generator.js") as typeof TypePrinter;
export const { printStructure, StructureKind } = require("ts-morph") as typeof Morph;

import { createReadStream, type Stats } from "node:fs";
import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { messageOf, systemCodeOf } from "../../runtime/core/errors.js";
import type { JsonObject } from "../../runtime/core/json.js";
import { decode } from "./decode.js";
import { InputError } from "./input-error.js";
import { MAX_FILE_BYTES, tooLarge } from "./limits.js";
import { parseObjects } from "./parse.js";

function statInput(path: string): Promise<Stats> {
  return stat(path).catch((error) => {
    const why = systemCodeOf(error) === "ENOENT" ? "no such file or folder" : messageOf(error);
    const fix = /^https?:/.test(path) ? "Download it first, or pipe it in with -." : "Check the path.";
    throw new InputError(`${path}: ${why}. ${fix}`);
  });
}

/** The files named, and the YAML and JSON files at any depth in the folders named, in a fixed order. */
export async function findManifestFiles(inputs: readonly string[]): Promise<string[]> {
  const files: string[] = [];
  const seen = new Set<string>();
  const visit = async (path: string, named: boolean): Promise<void> => {
    const manifest = named || /\.(ya?ml|json)$/i.test(path);
    const stats = manifest ? await statInput(path) : await stat(path).catch(() => undefined);
    if (!stats || !(manifest || stats.isDirectory())) return;
    const real = await realpath(path).catch(() => path);
    if (seen.has(real)) return;
    seen.add(real);
    if (!stats.isDirectory()) return void files.push(path);
    for (const name of (await readdir(path)).sort()) {
      const foreign =
        name.startsWith(".") || name === "node_modules" || /^(tsconfig.*|package(-lock)?)\.json$/.test(name);
      if (!foreign) await visit(join(path, name), false);
    }
  };
  for (const input of inputs) await visit(input, true);
  return files;
}

/** Reads to the end, and stops as soon as the size limit is passed. */
export async function readLimited(stream: AsyncIterable<Buffer>, name: string): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > MAX_FILE_BYTES) throw tooLarge(name);
    chunks.push(chunk);
  }
  return decode(Buffer.concat(chunks), name);
}

export async function readText(file: string): Promise<string> {
  const stats = await statInput(file);
  if (stats.size > MAX_FILE_BYTES) throw tooLarge(file);
  return stats.isFile() ? decode(await readFile(file), file) : readLimited(createReadStream(file), file);
}

export async function readObjects(file: string, warn?: (message: string) => void): Promise<JsonObject[]> {
  return parseObjects(await readText(file), file, warn);
}

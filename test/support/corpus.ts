import fs from "node:fs";
import { findManifestFiles, readObjects } from "../../tooling/manifest/files.js";
import { CORPUS } from "./files.js";

/** Released CRDs of other projects. They are not ours to commit, so their tests run only where they are present. */
export const projects = fs.existsSync(CORPUS) ? fs.readdirSync(CORPUS).filter((name) => !name.endsWith(".md")) : [];

export async function objectsOf(project, part) {
  const files = await findManifestFiles([`${CORPUS}/${project}/${part}`]);
  return (await Promise.all(files.map((file) => readObjects(file)))).flat();
}

import fs from "node:fs";
import { findManifestFiles, readObjects } from "../../tooling/manifest/files.js";
import { CORPUS } from "./files.js";

/** Released CRDs of other projects. They are not ours to commit, so their tests run only where they are present. */
export const projects = fs.existsSync(CORPUS) ? fs.readdirSync(CORPUS).filter((name) => !name.endsWith(".md")) : [];

export async function objectsOf(project, part) {
  const files = await findManifestFiles([`${CORPUS}/${project}/${part}`]);
  return (await Promise.all(files.map((file) => readObjects(file)))).flat();
}

/** For the name of a test that needs the corpus, so that a skipped one says why. */
export const ifNoCorpus = projects.length > 0 ? "" : " (skipped: KUBEWRIGHT_CORPUS names no folder of CRDs)";

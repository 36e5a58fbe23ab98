import { writeAppFolder } from "../deploy/bundle/app-folder.js";
import { loadProject } from "../../generator/project/project.js";
import { count, type Terminal } from "../terminal.js";

export async function bundleCommand(folder: string, terminal: Terminal): Promise<void> {
  const project = await loadProject(".");
  await writeAppFolder(project, folder);
  terminal.print(`Bundled ${count(project.controllers.length, "controller")} into ${folder}.`);
}

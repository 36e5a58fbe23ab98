import { buildImages, type BuildOptions } from "../deploy/build.js";
import { loadProject } from "../../generator/project/project.js";
import { count, type Terminal } from "../terminal.js";

export async function buildCommand(
  flags: BuildOptions & { readonly only?: string[] },
  terminal: Terminal,
): Promise<void> {
  for await (const { name, digest, platforms, layerBytes, archive, pushed } of buildImages(
    await loadProject(".", flags.only),
    flags,
    terminal,
  )) {
    terminal.print(
      `${name}: ${digest} for ${platforms.join(", ")}, with a layer of ${Math.ceil(layerBytes / 1000)} kB`,
    );
    if (archive) terminal.print(`  wrote ${archive}`);
    if (pushed) {
      terminal.print(`  pushed ${pushed.image} (${count(pushed.sent, "blob")} sent, ${pushed.present} already there)`);
    }
  }
}

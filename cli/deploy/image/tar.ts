import { buffer } from "node:stream/consumers";
import { pack } from "tar-stream";

/** A script or an ELF file. The contents decide, since Windows stores no executable bit. */
export function modeOf(contents: Buffer): number {
  const start = contents.toString("latin1", 0, 4);
  return start.startsWith("#!") || start === "\x7fELF" ? 0o755 : 0o644;
}

/** The same files give the same bytes: order, times, owners and modes are fixed. Anyone can read them. */
export function tarOf(files: ReadonlyMap<string, Buffer>): Promise<Buffer> {
  const tar = pack();
  const fixed = { mtime: new Date(0), uid: 0, gid: 0 };
  const folders = [...files.keys()].flatMap((path) =>
    [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index + 1)),
  );
  for (const name of [...new Set([...folders, ...files.keys()])].sort()) {
    const contents = files.get(name);
    if (contents) tar.entry({ name, mode: modeOf(contents), ...fixed }, contents);
    else tar.entry({ name, type: "directory", mode: 0o755, ...fixed });
  }
  tar.finalize();
  return buffer(tar);
}

import { readFileSync } from "node:fs";
import { SourceMap, type SourceMapPayload, type SourceMapping } from "node:module";
import { getOrCreate } from "../core/collections.js";

/** Turns stacks into the places in the user's sources. `--enable-source-maps` would cost 15 MB before the first error. */
export class StackMapper {
  readonly #maps = new Map<string, SourceMap | undefined>();

  frames(error: Error): string {
    const frames = (typeof error.stack === "string" ? error.stack : "")
      .split("\n")
      .filter((line) => /^\s+at /.test(line));
    return frames
      .join("\n")
      .replace(/(file:\/\/\S+\.mjs):(\d+):(\d+)/g, (place, url: string, line: string, column: string) => {
        const found: Partial<SourceMapping> = this.#mapOf(url)?.findEntry(Number(line) - 1, Number(column) - 1) ?? {};
        return found.originalSource
          ? `${found.originalSource}:${(found.originalLine ?? 0) + 1}:${(found.originalColumn ?? 0) + 1}`
          : place;
      });
  }

  #mapOf(url: string): SourceMap | undefined {
    return getOrCreate(this.#maps, url, () => {
      try {
        return new SourceMap(JSON.parse(readFileSync(new URL(`${url}.map`), "utf8")) as SourceMapPayload);
      } catch {
        return undefined;
      }
    });
  }
}

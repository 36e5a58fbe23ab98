// Makes a bundle small, since a process holds its whole text, and its whole source map after the first error.
import { decode, encode, type SourceMapSegment } from "@jridgewell/sourcemap-codec";
import { transform } from "esbuild";

export interface Bundle {
  readonly code: string;
  readonly map: { readonly sources: string[]; readonly mappings: string };
}

/** A place in an installed package is given by its line alone. */
function byLine({ sources, mappings }: Bundle["map"]): string {
  const isNeeded = ([, source, line]: SourceMapSegment, before: SourceMapSegment | undefined): boolean =>
    source !== before?.[1] || line !== before?.[2] || !sources[source ?? -1]?.startsWith("node_modules/");
  return encode(decode(mappings).map((row) => row.filter((segment, index) => isNeeded(segment, row[index - 1]))));
}

/** Names stay as they are, since stacks show them and code may read them. */
export async function compact({ code, map }: Bundle): Promise<Bundle> {
  const inlineMap = `data:application/json;base64,${Buffer.from(JSON.stringify(map)).toString("base64")}`;
  const output = await transform(`${code}\n//# sourceMappingURL=${inlineMap}`, {
    minifyWhitespace: true,
    lineLimit: 500,
    sourcemap: true,
    sourcesContent: false,
  });
  const composed = JSON.parse(output.map) as Bundle["map"];
  return { code: output.code, map: { ...composed, mappings: byLine(composed) } };
}

// Finds the line of a field, from the parser's events. This is done only for a file that has something to report.
import { type Event, EVENT_ID, getScalarValue } from "js-yaml";

type Path = readonly (string | number)[];

interface Written {
  readonly offset: number;
  /** A field's offset is that of its key. */
  readonly entries: Map<string | number, { readonly offset: number; readonly node: Written }>;
}

export interface Lines {
  /** The line of the value at a path that starts with a document's index, or else of the nearest value that holds it. */
  lineOf(path: Path): number;
  /** Keys that a later one of the same name overrides. */
  readonly overridden: readonly { readonly path: Path; readonly line: number }[];
  /** The lines of keys that are lists or mappings. */
  readonly complexKeys: readonly number[];
}

/** Turns offsets into line numbers. */
export function lineCounter(text: string): (offset: number) => number {
  const ends = [...text.matchAll(/\r\n?|\n/g)].map(({ index }) => index);
  return (offset) => {
    let [low, high] = [0, ends.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((ends[middle] ?? 0) < offset) low = middle + 1;
      else high = middle;
    }
    return low + 1;
  };
}

function entryOf(node: Written, key: string | number): { offset: number; node: Written } | undefined {
  const direct = node.entries.get(key);
  const merged = node.entries.get("<<")?.node;
  if (direct || !merged) return direct;
  const sources = merged.entries.has(0) ? [...merged.entries.values()].map((entry) => entry.node) : [merged];
  return sources.map((source) => source.entries.get(key)).find((entry) => entry !== undefined);
}

export function linesOf(events: readonly Event[], source: string): Lines {
  const lineAt = lineCounter(source);
  const anchors = new Map<string, Written>();
  const overridden: { path: Path; line: number }[] = [];
  const complexKeys: number[] = [];
  const path: (string | number)[] = [];
  const queue = events.values();
  const next = (): Event => queue.next().value ?? { type: EVENT_ID.POP };

  function add(holder: Written, key: string | number, value: Event, keyOffset?: number): void {
    path.push(key);
    const earlier = holder.entries.get(key);
    if (earlier && key !== "<<") overridden.push({ path: [...path], line: lineAt(earlier.offset) });
    const node = read(value);
    holder.entries.set(key, { offset: keyOffset ?? node.offset, node });
    path.pop();
  }

  function read(event: Event): Written {
    if (event.type === EVENT_ID.POP) return { offset: -1, entries: new Map() };
    if (event.type === EVENT_ID.DOCUMENT) {
      const content = read(next());
      next();
      return content;
    }
    const anchor = source.slice(event.anchorStart, event.anchorEnd);
    if (event.type === EVENT_ID.ALIAS) {
      return { offset: event.anchorStart, entries: anchors.get(anchor)?.entries ?? new Map<never, never>() };
    }
    const node: Written = {
      offset: event.type === EVENT_ID.SCALAR ? event.valueStart : event.start,
      entries: new Map(),
    };
    if (anchor) anchors.set(anchor, node);
    if (event.type === EVENT_ID.SCALAR) return node;
    for (let inner = next(); inner.type !== EVENT_ID.POP; inner = next()) {
      if (event.type === EVENT_ID.SEQUENCE) add(node, node.entries.size, inner);
      else {
        const { offset } = read(inner);
        if (inner.type === EVENT_ID.MAPPING || inner.type === EVENT_ID.SEQUENCE) complexKeys.push(lineAt(offset));
        add(node, inner.type === EVENT_ID.SCALAR ? getScalarValue(source, inner) : `*${offset}`, next(), offset);
      }
    }
    return node;
  }

  const documents: Written = { offset: 0, entries: new Map() };
  for (let event = next(); event.type !== EVENT_ID.POP; event = next()) add(documents, documents.entries.size, event);

  function lineOf(wanted: Path): number {
    let [node, offset] = [documents, 0];
    for (const key of wanted) {
      const entry = entryOf(node, key);
      // An empty value has no offset.
      if (!entry || entry.offset < 0) break;
      ({ node, offset } = entry);
    }
    return lineAt(offset);
  }
  return { lineOf, overridden, complexKeys };
}

// What a rule or a choice talks about. Any of it may be what a sample lacks.
import { formatExample } from "../../../tooling/samples/format-examples.js";
import type { JsonSchema, Rule } from "../../../runtime/schema/schema.js";

export interface Hints {
  /** Fields, as a rule would spell them or as they are. */
  readonly names: readonly string[];
  /** Values, keys, parts of values, or patterns. */
  readonly texts: readonly string[];
  readonly numbers: readonly number[];
}

const TOKEN = /[rR]'([^']*)'|[rR]"([^"]*)"|'((?:\\.|[^\\'])*)'|"((?:\\.|[^\\"])*)"|(-?\d+(?:\.\d+)?)|([A-Za-z_]\w*)/g;

/** Texts that pass a function, by its name. */
const FOR_FUNCTIONS: readonly (readonly [RegExp, readonly string[]])[] = [
  [/^(isIP|ip)$/, ["192.0.2.1", "2001:db8::1"]],
  [/^(isCIDR|cidr)$/, ["192.0.2.0/24", "2001:db8::/32"]],
  [/^(isURL|url|uri)$/, ["https://example.com", "http://example.com"]],
  [/^(isQuantity|quantity)$/, ["1", "1Gi"]],
  [/^(isSemver|semver)$/, ["1.0.0"]],
  [/^duration$/, ["1m", "1s", "1h"]],
  [/^timestamp$/, ["2030-01-01T00:00:00Z"]],
];

export function mergeHints(all: readonly Hints[]): Hints {
  return {
    names: [...new Set(all.flatMap(({ names }) => names))],
    texts: [...new Set(all.flatMap(({ texts }) => texts))],
    numbers: [...new Set(all.flatMap(({ numbers }) => numbers))],
  };
}

/** Reads only the rule's words, so that it needs no CEL. */
export function hintsOfRule({ rule }: Rule): Hints {
  const ofTokens = [...rule.matchAll(TOKEN)].map(([, raw, rawDouble, plain, plainDouble, number, name]): Hints => {
    if (number !== undefined) return { names: [], texts: [], numbers: [Number(number)] };
    if (name !== undefined) {
      return { names: [name], texts: FOR_FUNCTIONS.find(([names]) => names.test(name))?.[1] ?? [], numbers: [] };
    }
    const text = raw ?? rawDouble ?? (plain ?? plainDouble ?? "").replace(/\\([\\'"])/g, "$1");
    return { names: [], texts: [text], numbers: [] };
  });
  return mergeHints(ofTokens);
}

function hintsOfAlternative(schema: JsonSchema): Hints {
  const { required = [], properties = {}, enum: values = [], pattern, items } = schema;
  const { minimum, maximum, multipleOf, minItems, minLength } = schema;
  const own = {
    names: [...required, ...Object.keys(properties)],
    texts: [...values, pattern, formatExample(schema.format)].filter((it) => typeof it === "string"),
    numbers: [...values, minimum, maximum, multipleOf, minItems, minLength].filter((it) => typeof it === "number"),
  };
  const inner = [...Object.values(properties), ...(items ? [items] : [])];
  return mergeHints([own, hintsOfChoices(schema), ...inner.map(hintsOfAlternative)]);
}

export function hintsOfChoices({ oneOf = [], anyOf = [], allOf = [], not }: JsonSchema): Hints {
  return mergeHints([...oneOf, ...anyOf, ...allOf, ...(not ? [not] : [])].map(hintsOfAlternative));
}

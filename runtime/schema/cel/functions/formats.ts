// `format.dns1123Label().validate(self)` and its like.
import { own } from "../../../core/json.js";
import { formatTest } from "../../formats.js";
import { isDnsLabel, isDnsSubdomain, isLabelValue, isQualifiedName } from "../../names.js";
import { giveUp } from "../failures.js";
import { type List, optionalOf } from "../values.js";
import { type Overload, overload } from "./overload.js";

type Test = (text: string) => boolean;

const isLetterLabel: Test = (text) => isDnsLabel(text) && /^[a-z]/.test(text);

/** The server puts one letter in place of a final dash and the byte before it. */
function asPrefix(test: Test): Test {
  return (text) => test(text.replace(/[^\x80-\uffff]-$/, "a"));
}

function asInSchemas(format: string): Test {
  return (text) => formatTest(format)?.(text) ?? giveUp(`this form of ${format} is too rare for us to judge`);
}

const TESTS: Readonly<Record<string, Test>> = {
  dns1123Label: isDnsLabel,
  dns1123Subdomain: isDnsSubdomain,
  dns1035Label: isLetterLabel,
  dns1123LabelPrefix: asPrefix(isDnsLabel),
  dns1123SubdomainPrefix: asPrefix(isDnsSubdomain),
  dns1035LabelPrefix: asPrefix(isLetterLabel),
  qualifiedName: isQualifiedName,
  labelValue: isLabelValue,
  ...Object.fromEntries(["uri", "uuid", "byte", "date", "datetime"].map((format) => [format, asInSchemas(format)])),
};

const UNKNOWN_WORDING = "it reads the server's own wording of a format's faults";
const FAULTS: List = {
  type: "list",
  get size(): number {
    return giveUp(UNKNOWN_WORDING);
  },
  at: () => giveUp(UNKNOWN_WORDING),
};

export const FORMATS: readonly Overload[] = [
  ...Object.entries(TESTS).map(([name, accepts]) =>
    overload(`format.${name}`, [], () => ({ type: "format", accepts })),
  ),
  overload("format.named", ["string"], (name) => {
    const accepts = own(TESTS, name);
    return optionalOf(accepts && { type: "format", accepts });
  }),
  overload(".validate", ["format", "string"], ({ accepts }, text) => optionalOf(accepts(text) ? undefined : FAULTS)),
];

// `format.dns1123Label().validate(self)` and its like.
import { own } from "../../../core/json.js";
import { giveUp } from "../failures.js";
import { readDate } from "../time-text.js";
import { type List, optionalOf } from "../values.js";
import { type Overload, overload } from "./overload.js";
import { isUrl } from "./urls.js";

type Test = (text: string) => boolean;

const LABEL = /^[a-z\d]([a-z\d-]*[a-z\d])?$/;

const isLabel: Test = (text) => text.length <= 63 && LABEL.test(text);
const isLetterLabel: Test = (text) => isLabel(text) && /^[a-z]/.test(text);
const isSubdomain: Test = (text) => text.length <= 253 && text.split(".").every((part) => LABEL.test(part));
const isName: Test = (text) => text.length <= 63 && /^[a-z\d]([\w.-]*[a-z\d])?$/i.test(text);

function isQualifiedName(text: string): boolean {
  const slash = text.indexOf("/");
  return isName(text.slice(slash + 1)) && (slash < 0 || isSubdomain(text.slice(0, slash)));
}

/** The server puts one letter in place of a final dash and the byte before it. */
function asPrefix(test: Test): Test {
  return (text) => test(text.replace(/[\0-\x7f]-$/, "a"));
}

function isDateTime(text: string): boolean {
  const [date = "", time = ""] = text.toLowerCase().split("t");
  return readDate(date) !== undefined && /^([01]\d|2[0-3]):[0-5]\d:[0-5]\d([^\n]\d+)?(z|[+-]\d\d:\d\d)$/u.test(time);
}

const TESTS: Readonly<Record<string, Test>> = {
  dns1123Label: isLabel,
  dns1123Subdomain: isSubdomain,
  dns1035Label: isLetterLabel,
  dns1123LabelPrefix: asPrefix(isLabel),
  dns1123SubdomainPrefix: asPrefix(isSubdomain),
  dns1035LabelPrefix: asPrefix(isLetterLabel),
  qualifiedName: isQualifiedName,
  labelValue: (text) => text === "" || isName(text),
  uri: isUrl,
  uuid: (text) => /^[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}$/i.test(text),
  byte: (text) => text.length % 4 === 0 && /^[A-Za-z\d+/]+={0,2}$/.test(text),
  date: (text) => readDate(text) !== undefined,
  datetime: isDateTime,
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

// `"%s of %d".format([...])`. The server writes `%f` and `%e` by a locale's rules, so those are not checked.
import type { Budget } from "../budget.js";
import { fail, giveUp } from "../failures.js";
import { is, itemsOf, type List, numberIn, typeOf, type Value } from "../values.js";
import { writeDouble } from "./conversions.js";
import { type Overload, overload } from "./overload.js";
import { quote } from "./strings.js";

const BASES: Readonly<Record<string, number>> = { b: 2, o: 8, d: 10, x: 16, X: 16 };

function writeItem(item: Value): string | undefined {
  if (typeof item === "string") return /^[ -~]*$/.test(item) ? quote(item) : undefined;
  return typeof item === "bigint" || typeof item === "boolean" ? String(item) : undefined;
}

function writeAsText(value: Value, budget: Budget): string | undefined {
  if (typeof value === "number") return writeDouble(value);
  if (typeof value !== "object" || value === null) return String(value);
  if (!is(value, "list")) return numberIn(value)?.toString();
  const items = itemsOf(value, budget).map((item) => {
    if (typeof item === "string") budget.spendOnText(item.length);
    return writeItem(item);
  });
  return items.includes(undefined) ? undefined : `[${items.join(", ")}]`;
}

function write(verb: string, value: Value, budget: Budget): string | undefined {
  if (verb === "s") return writeAsText(value, budget);
  const [number, base] = [numberIn(value), BASES[verb]];
  if (typeof number !== "bigint" || base === undefined) return undefined;
  return verb === "X" ? number.toString(base).toUpperCase() : number.toString(base);
}

function format(template: string, list: List, budget: Budget): string {
  const args = itemsOf(list, budget).values();
  return template.replace(/%([^]?)/g, (_clause, verb: string) => {
    if (verb === "%") return "%";
    const { done, value } = args.next();
    if (done) fail("index out of range in format");
    const text = write(verb, value, budget) ?? giveUp(`it formats a value of type ${typeOf(value)} with %${verb}`);
    budget.spendOnText(text.length);
    return text;
  });
}

export const PRINTF: readonly Overload[] = [overload(".format", ["string", "list"], format)];

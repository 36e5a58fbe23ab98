// A preview as text. Like changes are told once.
import { getOrCreate } from "../../runtime/core/collections.js";
import { printable } from "../../runtime/core/log-format.js";
import { cutToCharacters } from "../../runtime/core/text.js";
import { keyOf } from "../../runtime/resource/metadata.js";
import { type Change, type FieldChange, inCluster } from "./changes.js";
import type { RunPreview } from "./preview-attempt.js";

export type Tone = "plain" | "good" | "warning" | "danger";

/** One line. Its text holds no control character. */
export interface Line {
  readonly text: string;
  readonly tone: Tone;
}

export function line(text: string, tone: Tone = "plain"): Line {
  return { text: printable(text), tone };
}

const MAX_VALUE_LENGTH = 100;
const MAX_NAMES = 3;
const MAX_VARIANTS = 5;
/** Those that lose something come last, where a terminal leaves them in view. */
const ACTIONS = {
  create: { mark: "+ create", tone: "good" },
  update: { mark: "~ change", tone: "plain" },
  recreate: { mark: "! DELETE AND RECREATE", tone: "danger" },
  delete: { mark: "- DELETE", tone: "danger" },
} as const;

function shown(value: unknown): string {
  const text = JSON.stringify(value);
  return text.length > MAX_VALUE_LENGTH
    ? `${cutToCharacters(text, MAX_VALUE_LENGTH)}... (${text.length} characters)`
    : text;
}

function fieldLine({ path, before, after }: FieldChange): string {
  if (before === undefined) return `+ ${path}: ${shown(after)}`;
  return after === undefined ? `- ${path}: ${shown(before)}` : `  ${path}: ${shown(before)} → ${shown(after)}`;
}

function someOf(names: readonly string[]): string {
  const rest = names.length - MAX_NAMES;
  return `${names.slice(0, MAX_NAMES).join(", ")}${rest > 0 ? ` and ${rest} more` : ""}`;
}

function grouped<T>(items: readonly T[], likenessOf: (item: T) => string): [T, ...T[]][] {
  const groups = new Map<string, T[]>();
  for (const item of items) getOrCreate(groups, likenessOf(item), () => []).push(item);
  return [...groups.values()] as [T, ...T[]][];
}

function plural(kind: string): string {
  return /s$/.test(kind) ? `${kind}es` : `${kind.replace(/(?<![aeiou])y$/, "ie")}s`;
}

/** Changes to the same fields are alike. A value is shown as it is in the first, and marked if it is not the same in all. */
function groupLines([first, ...others]: [Change, ...Change[]]): Line[] {
  const { mark, tone } = ACTIONS[first.action];
  const names = [first, ...others].map(keyOf);
  const subject = others.length > 0 ? `${names.length} ${plural(first.kind)}` : `${first.kind} ${names[0]}`;
  const restart = first.restarts ? `, which ${others.length > 0 ? "restart" : "restarts"}` : "";
  const heading = `${mark} ${subject}${inCluster(first.cluster)}${restart}${others.length > 0 ? `: ${someOf(names)}` : ""}`;
  const fields = first.fields.map((field, index) => {
    const varies = others.some((other) => JSON.stringify(other.fields[index]) !== JSON.stringify(field));
    return line(`    ${fieldLine(field)}${varies ? ` (in ${names[0]}; others differ)` : ""}`);
  });
  return [line(heading, first.restarts && tone === "plain" ? "warning" : tone), ...fields];
}

/** A few different values each get their own group. Beyond that they would bury the rest. */
function byValues(alike: [Change, ...Change[]]): [Change, ...Change[]][] {
  const groups = grouped(alike, ({ fields, name }) => JSON.stringify(fields).replaceAll(name, "\n"));
  return groups.length <= MAX_VARIANTS ? groups : [alike];
}

export function changeLines(changes: readonly Change[]): Line[] {
  const likenessOf = ({ cluster, apiVersion, kind, restarts, fields }: Change): string =>
    JSON.stringify([
      cluster,
      apiVersion,
      kind,
      restarts,
      fields.map(({ path, before, after }) => [path, before === undefined, after === undefined]),
    ]);
  return Object.keys(ACTIONS).flatMap((action) =>
    grouped(
      changes.filter((it) => it.action === action),
      likenessOf,
    )
      .flatMap(byValues)
      .flatMap(groupLines),
  );
}

type Remark = readonly [resource: string, text: string];

/** The text without the resource's name, which is often part of its children's. */
function gistOf([resource, text]: Remark): string {
  const name = resource.split(/[ /]/).at(-1) ?? "";
  return text.replaceAll(/[\w.-]+/g, (word) => `-${word}-`.replaceAll(`-${name}-`, "-\n-"));
}

function remarkLine(group: [Remark, ...Remark[]]): Line {
  const [[, text]] = group;
  const varies = group.some(([, other]) => other !== text);
  const resources = someOf([...new Set(group.map(([resource]) => resource))]);
  return line(`  ${resources}: ${text}${varies ? " (for the first; the others are alike)" : ""}`);
}

function section(title: string, tone: Tone, remarks: readonly Remark[]): Line[] {
  return remarks.length === 0 ? [] : [line(""), line(`${title}:`, tone), ...grouped(remarks, gistOf).map(remarkLine)];
}

export interface Totals {
  readonly resources: number;
  readonly create: number;
  readonly update: number;
  readonly recreate: number;
  readonly delete: number;
  readonly restart: number;
  readonly actions: number;
  readonly outside: number;
  readonly wait: number;
  readonly fail: number;
  readonly notPreviewed: number;
  readonly inDoubt: number;
}

export function totalsOf(runs: readonly RunPreview[]): Totals {
  const changes = runs.flatMap((run) => run.changes);
  const changed = (action: Change["action"]): number => changes.filter((it) => it.action === action).length;
  const ended = (is: RunPreview["outcome"]["is"]): number => runs.filter(({ outcome }) => outcome.is === is).length;
  return {
    resources: runs.filter(({ resource }) => resource !== "setup").length,
    create: changed("create"),
    update: changed("update"),
    recreate: changed("recreate"),
    delete: changed("delete"),
    restart: changes.filter(({ restarts }) => restarts).length,
    actions: runs.flatMap(({ actions }) => actions).length,
    outside: runs.flatMap(({ outside }) => outside).length,
    wait: ended("waits"),
    fail: ended("fails"),
    notPreviewed: ended("not-previewed"),
    inDoubt: runs.filter(({ caveats }) => caveats.length > 0).length,
  };
}

function summary(totals: Totals): string {
  const some = (parts: Readonly<Record<string, number>>): string[] =>
    Object.entries(parts).flatMap(([words, count]) => (count > 0 ? `${count} ${words}` : []));
  const changes = some({
    "to create": totals.create,
    "to change": totals.update,
    "to recreate": totals.recreate,
    "to delete": totals.delete,
    "to restart": totals.restart,
    "in pods": totals.actions,
    "outside the cluster": totals.outside,
  });
  const troubles = some({
    "would wait": totals.wait,
    "would fail": totals.fail,
    "not previewed": totals.notPreviewed,
    "in doubt": totals.inDoubt,
  });
  const resources = `${totals.resources} resource${totals.resources === 1 ? "" : "s"}`;
  return [
    `${resources}: ${changes.join(", ") || "no changes"}.`,
    ...(troubles.length > 0 ? [`${troubles.join(", ")}.`] : []),
  ].join(" ");
}

export function previewLines(runs: readonly RunPreview[]): Line[] {
  const each = (textsOf: (run: RunPreview) => readonly string[]): Remark[] =>
    runs.flatMap((run) => textsOf(run).map((text) => [run.resource, text] as const));
  const ending = (is: string): Remark[] =>
    each(({ outcome }) => (outcome.is === is && "message" in outcome ? [outcome.message] : []));
  const lines = [
    ...changeLines(runs.flatMap(({ changes }) => changes)),
    ...section(
      "Would do in pods",
      "warning",
      each(({ actions }) => actions.map(({ verb, target }) => `${verb} ${target}`)),
    ),
    ...section(
      "Would do outside the cluster",
      "warning",
      each(({ outside }) => outside.map(({ verb, target }) => `${verb} ${target}`)),
    ),
    ...section("Would wait", "warning", ending("waits")),
    ...section("Would fail", "danger", ending("fails")),
    ...section("Not previewed", "danger", ending("not-previewed")),
    ...section(
      "One run cannot tell",
      "plain",
      each(({ caveats }) => caveats),
    ),
    line(""),
    line(summary(totalsOf(runs))),
  ];
  return lines[0]?.text === "" ? lines.slice(1) : lines;
}

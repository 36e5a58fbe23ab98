// The facts as text, below the verdict.
import { inCluster } from "../preview/changes.js";
import { describeThing, type Stage, type Thing } from "../../runtime/controller/records/things.js";
import { describe } from "../../runtime/resource/metadata.js";
import { changeLines, type Line, line } from "../preview/report.js";
import { isCurrent } from "./conditions.js";
import type { Facts } from "./facts.js";
import type { Member } from "./family.js";
import { verdictOf } from "./verdict.js";

const MAX_EVENTS = 8;
const MAX_SIBLINGS = 12;
const STAGES: Readonly<Record<Stage, string | undefined>> = {
  wanted: "not made yet",
  sent: "may have been made",
  made: "made and not seen yet",
  seen: undefined,
  vanished: "vanished",
};

function ago(ms: number): string {
  const [unit, size] = (
    [
      ["d", 86_400_000],
      ["h", 3_600_000],
      ["min", 60_000],
    ] as const
  ).find(([, least]) => ms >= least) ?? ["s", 1000];
  return `${Math.max(0, Math.floor(ms / size))} ${unit} ago`;
}

/** Of many siblings, those in trouble are shown first. `home` is their owner's namespace, which goes without saying. */
function tree(members: readonly Member[], indent: string, home: string | undefined): Line[] {
  const isMany = members.length > MAX_SIBLINGS;
  const ordered = isMany ? members.toSorted((a, b) => Number(!a.trouble) - Number(!b.trouble)) : members;
  const lines = ordered.slice(0, MAX_SIBLINGS).flatMap(({ object, cluster, trouble, hasReadiness, children }) => {
    const { name, namespace } = object.metadata;
    const state = hasReadiness ? `: ${trouble ?? "ready"}` : "";
    return [
      line(
        `${indent}${describe(object, { name, namespace: namespace === home ? undefined : namespace })}${inCluster(cluster)}${state}`,
        trouble ? "warning" : "plain",
      ),
      ...tree(children, `${indent}  `, namespace),
    ];
  });
  return isMany ? [...lines, line(`${indent}and ${members.length - MAX_SIBLINGS} more`)] : lines;
}

function conditionLines({ object, conditions }: Facts): Line[] {
  return conditions.map((it) => {
    const age = isCurrent(it, object)
      ? ""
      : ` (of generation ${it.observedGeneration}, and the spec is at ${object.metadata.generation})`;
    return line(`${[`${it.type}=${it.status}`, it.reason, it.message].filter(Boolean).join("  ")}${age}`);
  });
}

function leaderLines({ leader, nowMs }: Facts): Line[] {
  if (leader.is === "leading") {
    const share = leader.bucket === undefined ? "" : ` holds its bucket ${leader.bucket}`;
    return [line(`${leader.holder}${share}, renewed ${ago(nowMs - leader.renewedMs)}`)];
  }
  if (leader.is === "unheld") return [line(`No replica holds its bucket ${leader.bucket}.`, "warning")];
  return leader.is === "nobody"
    ? [line(`Nobody holds the Lease ${leader.lease}. An operator outside a pod takes none by default.`, "warning")]
    : [];
}

function thingLine(thing: Thing): string {
  const { id, stage, adopted, disposable, keep } = thing;
  const notes = [STAGES[stage], adopted && "adopted", disposable ? "disposable" : "precious", keep && "kept on delete"];
  return `${describeThing(thing)}${id === undefined ? "" : ` (${id})`}: ${notes.filter(Boolean).join(", ")}`;
}

function nextRunLines({ next: { outcome, changes, actions, outside, caveats } }: Facts): Line[] {
  const endings = {
    fails: "It fails",
    waits: "It ends as not ready",
    "not-previewed": "It was not previewed to its end",
  };
  const writes = [
    ...changeLines(changes),
    ...[...outside, ...actions].map(({ verb, target }) => line(`${verb} ${target}`)),
    ...caveats.map((caveat) => line(caveat)),
  ];
  return [
    ...(writes.length > 0 || outcome.is === "not-previewed" ? writes : [line("It writes nothing.")]),
    ...("message" in outcome ? [line(`${endings[outcome.is]}: ${outcome.message}`)] : []),
  ];
}

export function explanationLines(facts: Facts): Line[] {
  const { object, events, nowMs, next } = facts;
  const { isWell, what, advice } = verdictOf(facts);
  const children = new Set(facts.children.map((it) => describe(it.object, it.object.metadata) + inCluster(it.cluster)));
  const sections = {
    Conditions: conditionLines(facts),
    Finalizers: (object.metadata.finalizers ?? []).map((name) => line(name)),
    Children: tree(facts.children, "", object.metadata.namespace),
    "Outside things": facts.things.map((it) => line(thingLine(it))),
    Reads: next.reads
      .filter((it) => !children.has(it.object))
      .map(({ object: name, exists }) => (exists ? line(name) : line(`${name}: missing`, "warning"))),
    Events: events
      .slice(-MAX_EVENTS)
      .map(({ atMs, type, reason, message }) => line(`${ago(nowMs - atMs)}  ${type}  ${reason}  ${message}`)),
    Leader: leaderLines(facts),
    "The next run": nextRunLines(facts),
    "Could not read": facts.unread.map((it) => line(it, "warning")),
  };
  return [
    line(`${describe(object, object.metadata)} ${what.replace(/\.$/, "")}.`, isWell ? "good" : "danger"),
    ...advice.split("\n").flatMap((text) => (text ? line(text) : [])),
    ...Object.entries(sections).flatMap(([title, lines]) =>
      lines.length > 0 ? [line(""), line(title), ...lines.map((it) => ({ ...it, text: `  ${it.text}` }))] : [],
    ),
  ];
}

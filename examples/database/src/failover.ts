// Keeps one pod the primary.
// The choice is written to the status before anything is done about it, and a pod's label is set only after the pod
// has been told its role. So after a crash at any point, the next run finishes the same failover.
import { type Context, Done, findCondition, requeueAfter, type Result, type Stored } from "kubewright";
import { Pod } from "kubewright/kinds";
import type { Counter } from "prom-client";
import type { Database } from "./generated/db.kubewright.dev/v2/index.js";
import { labelsOf, primaryHost, ROLE_LABEL } from "./objects.js";

type Db = Stored<typeof Database>;
type Member = Stored<typeof Pod>;
type Ctx = Context<
  typeof Database,
  { writes: { of: typeof Pod; verbs: ["update"] }; pods: "exec"; deps: { failovers: Counter } }
>;

const isReady = (pod: Member): boolean =>
  !pod.metadata.deletionTimestamp && findCondition(pod, "Ready")?.status === "True";
const roleOf = (pod: Member): string | undefined => pod.metadata.labels?.[ROLE_LABEL];

export async function keepPrimary(db: Db, ctx: Ctx): Promise<Result> {
  const pods = await ctx.list(Pod, { labelSelector: labelsOf(db) });
  // A restore may lose the status, and then the labels tell. Every pod of a new database is empty, so the first will do.
  const chosen = db.status?.primary ?? pods.find((pod) => roleOf(pod) === "primary")?.metadata.name;
  const name = chosen ?? `${db.metadata.name}-0`;
  const current = pods.find((pod) => pod.metadata.name === name && isReady(pod));
  if (current) {
    await choose(current, ctx);
    await assignRoles(db, current, pods, ctx);
    return Done;
  }

  const candidates = pods.filter(isReady);
  const lostAtMs = db.status?.primaryLostAt ? Date.parse(db.status.primaryLostAt) : ctx.now();
  const graceLeftMs = lostAtMs + db.spec.failoverAfterSeconds * 1000 - ctx.now();
  const mayFailOver = chosen !== undefined;
  const successor = mayFailOver && graceLeftMs <= 0 ? await furthestAhead(candidates, ctx) : undefined;
  if (!successor) {
    if (mayFailOver) ctx.status.set({ primaryLostAt: new Date(lostAtMs).toISOString() });
    ctx.notReady("NoPrimary", `${name} is not ready`);
    return mayFailOver && graceLeftMs > 0 ? requeueAfter(graceLeftMs) : Done;
  }

  await choose(successor, ctx);
  ctx.deps.failovers.inc();
  ctx.event("Warning", "FailedOver", `${successor.metadata.name} takes the place of ${name}`);
  await assignRoles(db, successor, pods, ctx);
  return Done;
}

async function choose(primary: Member, ctx: Ctx): Promise<void> {
  ctx.status.set({ primary: primary.metadata.name, primaryLostAt: undefined });
  await ctx.status.flush();
}

/** Of those that answer. If none does, it throws, so that they are asked again. */
async function furthestAhead(candidates: readonly Member[], ctx: Ctx): Promise<Member | undefined> {
  const answers = await Promise.allSettled(
    candidates.map(async (pod) => ({ pod, position: Number(await dbctl(pod, ["position"], ctx)) })),
  );
  const positions = answers.flatMap((answer) => (answer.status === "fulfilled" ? [answer.value] : []));
  const failure = answers.find((answer) => answer.status === "rejected");
  if (failure && positions.length === 0) throw failure.reason;
  return positions.sort((a, b) => b.position - a.position)[0]?.pod;
}

async function assignRoles(db: Db, primary: Member, pods: readonly Member[], ctx: Ctx): Promise<void> {
  const others = pods.filter((pod) => pod !== primary);
  // The old primary leaves the Service first, so that it never has two.
  for (const pod of others.filter((other) => roleOf(other) === "primary")) await setRole(pod, undefined, ctx);
  if (roleOf(primary) !== "primary") {
    await dbctl(primary, ["promote"], ctx);
    await setRole(primary, "primary", ctx);
  }
  for (const pod of others.filter((other) => isReady(other) && roleOf(other) !== "replica")) {
    await dbctl(pod, ["follow", primaryHost(db)], ctx);
    await setRole(pod, "replica", ctx);
  }
}

async function setRole(pod: Member, role: "primary" | "replica" | undefined, ctx: Ctx): Promise<void> {
  await ctx.update(Pod, pod.metadata, ({ metadata }) => {
    // A new pod of the same name has not been told anything.
    if (metadata.uid !== pod.metadata.uid) return;
    const { [ROLE_LABEL]: _old, ...labels } = metadata.labels ?? {};
    metadata.labels = role ? { ...labels, [ROLE_LABEL]: role } : labels;
  });
}

async function dbctl(pod: Member, args: readonly string[], ctx: Ctx): Promise<string> {
  const { stdout, stderr, exitCode } = await ctx.exec(pod.metadata, ["dbctl", ...args], { timeoutMs: 30_000 });
  if (exitCode !== 0) {
    throw new Error(`dbctl ${args.join(" ")} in ${pod.metadata.name} exited with ${exitCode}: ${stderr}`);
  }
  return stdout;
}

import { type Context, defineController, type Stored, Unchanged } from "kubewright";
import { Job, Pod } from "kubewright/kinds";
import { rolloutStatus } from "kubewright/workloads";
import { Backup } from "../generated/db.kubewright.dev/v1/index.js";
import { Database } from "../generated/db.kubewright.dev/v2/index.js";
import { engineContainer, primaryHost } from "../objects.js";

/** On a Backup's pods, with its name. */
const BACKUP_LABEL = "db.kubewright.dev/backup";
const DAY_SECONDS = 86_400;

type Ctx = Context<typeof Backup, { owns: typeof Job; reads: typeof Database | typeof Pod; pods: "logs" }>;

export default defineController(Backup, {
  owns: [Job],
  reads: [Database, { of: Pod, labelSelector: BACKUP_LABEL }],
  pods: ["logs"],
  readyCondition: "Ready",

  async reconcile(backup, ctx) {
    // The status remembers that the Job has run, long after the Job is gone.
    const phase = backup.status?.phase;
    if (phase === "Succeeded" || phase === "Failed") return Unchanged;

    const [started] = await ctx.children(Job);
    const job = started ?? (phase ? undefined : await start(backup, ctx));
    if (!job && !phase) return ctx.notReady("NoPrimary", `${backup.spec.database} has no primary yet`);
    if (!job) return fail("JobDeleted", "the Job was deleted before it had finished", ctx);

    const { state, message } = rolloutStatus(job);
    if (state === "failed") return fail("JobFailed", (await lastWords(backup, ctx)) || message, ctx);
    ctx.status.set({ phase: state === "complete" ? "Succeeded" : "Running" });
    ctx.readyWhen(job);
  },
});

/** Undefined while the Database has no primary. */
async function start(backup: Stored<typeof Backup>, ctx: Ctx): Promise<Stored<typeof Job> | undefined> {
  const db = await ctx.require(Database, backup.spec.database);
  if (!db.status?.primary) return undefined;
  const command = ["dbctl", "backup", primaryHost(db), backup.spec.destination];
  return ctx.apply(Job, {
    spec: {
      backoffLimit: 0,
      ttlSecondsAfterFinished: DAY_SECONDS,
      template: {
        metadata: { labels: { [BACKUP_LABEL]: backup.metadata.name } },
        spec: { restartPolicy: "Never", containers: [{ ...engineContainer(db), command }] },
      },
    },
  });
}

function fail(reason: string, message: string, ctx: Ctx): void {
  ctx.status.set({ phase: "Failed" });
  ctx.notReady(reason, message);
  ctx.event("Warning", reason, message);
}

/** Empty if the pod or its node is gone. */
async function lastWords(backup: Stored<typeof Backup>, ctx: Ctx): Promise<string> {
  const [pod] = await ctx.list(Pod, { labelSelector: { [BACKUP_LABEL]: backup.metadata.name } });
  return pod ? (await ctx.logs(pod.metadata, { tailLines: 3 }).catch(() => "")).trim() : "";
}
